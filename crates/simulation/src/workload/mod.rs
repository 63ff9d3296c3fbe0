//! The clients and the operator, who speak only Kafka's protocol.

mod audit;
mod client;
mod committer;
mod consumer;
mod operator;
mod producer;
mod transactor;

use std::sync::Arc;

use klamm_metadata::Cluster;
use klamm_protocol::records::TxnProtocol;
use tokio::task::JoinSet;

pub(crate) use audit::audit;
use client::Client;
pub(crate) use operator::Chore;

use crate::scenario::Scenario;
use crate::topics::{Slot, Topic};

#[derive(Clone)]
pub(crate) struct Setting {
    pub(crate) scenario: Arc<Scenario>,
    /// What the store holds. It says how to judge an answer, and never where to send a request.
    pub(crate) truth: Cluster,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Job {
    Idempotent(Slot),
    Plain(Slot),
    Transact(TxnProtocol),
    Consume(Slot),
    Commit,
}

impl Job {
    pub(crate) const ALL: [Self; 12] = [
        Self::Idempotent((Topic::Compacted, 0)),
        Self::Idempotent((Topic::Expiring, 0)),
        Self::Idempotent((Topic::Recreated, 0)),
        Self::Plain((Topic::Kept, 0)),
        Self::Plain((Topic::Kept, 1)),
        Self::Transact(TxnProtocol::Classic),
        Self::Transact(TxnProtocol::V2),
        Self::Consume((Topic::Kept, 0)),
        Self::Consume((Topic::Kept, 1)),
        Self::Consume((Topic::Compacted, 0)),
        Self::Consume((Topic::Expiring, 0)),
        Self::Commit,
    ];
}

/// Works until it is dropped, in the middle of whatever it is doing.
pub(crate) async fn run(setting: Setting) {
    let mut tasks = JoinSet::new();
    for &job in &setting.scenario.jobs {
        let client = Client::new(setting.clone());
        match job {
            Job::Idempotent(slot) => tasks.spawn(producer::idempotent(client, slot)),
            Job::Plain(slot) => tasks.spawn(producer::plain(client, slot)),
            Job::Transact(protocol) => tasks.spawn(transactor::run(client, protocol)),
            Job::Consume(slot) => tasks.spawn(consumer::run(client, slot)),
            Job::Commit => tasks.spawn(committer::run(client)),
        };
    }
    operator::run(Client::new(setting)).await
}
