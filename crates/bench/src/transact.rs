//! `klamm-bench transact`: what the Java client sends when `transaction.version` is 2.
//!
//! Produce adds the partition to the transaction. EndTxn answers with a new epoch, in which
//! sequence numbers start again, so each batch is encoded afresh.

use std::sync::Arc;

use klamm_protocol::messages::{EndTxnRequest, InitProducerIdRequest, TopicName, TransactionalId};
use klamm_protocol::{ProducerEpoch, ProducerId};

use crate::batches::BatchOptions;
use crate::coordinators::{self, KeyType};
use crate::error::Result;
use crate::frames::VERSION;
use crate::link::BrokerConnection;
use crate::load::Topic;
use crate::produce;
use crate::run::{Client, End, Run};

const INIT_PRODUCER_ID_VERSION: i16 = 5;
const END_TXN_VERSION: i16 = 5;
/// The Java client's `transaction.timeout.ms`.
const TIMEOUT_MS: i32 = 60_000;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    topic: Topic,
    #[command(flatten)]
    run: Run,
    #[command(flatten)]
    batch_options: BatchOptions,
    /// Each has a transactional id of its own, and writes to one partition.
    #[arg(long)]
    producers: usize,
}

pub(crate) async fn run(Options { topic, run, batch_options, producers }: Options) -> Result<()> {
    let coordinators = coordinators::find(topic.leader(0), KeyType::Transaction, producers).await?;
    let content =
        Arc::new(Content { topic: topic.name(), values: batch_options.values(), batch_options });
    let mut clients = Vec::new();
    for (number, coordinator) in coordinators.into_iter().enumerate() {
        let partition = number % topic.partitions();
        let mut coordinator = BrokerConnection::open(coordinator, None).await?;
        clients.push(Producer {
            commit: init(&mut coordinator, TransactionalId(coordinators::key(number))).await?,
            coordinator,
            leader: BrokerConnection::open(topic.leader(partition), None).await?,
            partition: partition as i32,
            content: content.clone(),
        });
    }
    run.time(clients, content.batch_options.records).await
}

/// Gets a producer id, and returns the request that will commit its first transaction.
async fn init(coordinator: &mut BrokerConnection, id: TransactionalId) -> Result<EndTxnRequest> {
    let request = InitProducerIdRequest::default()
        .with_transactional_id(Some(id.clone()))
        .with_transaction_timeout_ms(TIMEOUT_MS);
    let reply =
        coordinator.call(&request, INIT_PRODUCER_ID_VERSION, |it| Ok(it.error_code)).await?;
    Ok(EndTxnRequest::default()
        .with_transactional_id(id)
        .with_producer_id(reply.producer_id)
        .with_producer_epoch(reply.producer_epoch)
        .with_committed(true))
}

struct Content {
    topic: TopicName,
    batch_options: BatchOptions,
    values: Vec<Vec<u8>>,
}

struct Producer {
    coordinator: BrokerConnection,
    leader: BrokerConnection,
    partition: i32,
    content: Arc<Content>,
    /// Holds the producer's current id and epoch.
    commit: EndTxnRequest,
}

impl Producer {
    async fn produce(&mut self) -> Result<()> {
        let Content { topic, batch_options, values } = &*self.content;
        let id = ProducerId(self.commit.producer_id.0);
        let epoch = ProducerEpoch(self.commit.producer_epoch);
        let batch = batch_options.fill(
            batch_options.builder().producer(id, epoch, 0).transactional(),
            values,
            0,
        );
        let request = produce::request(topic, self.partition, batch)
            .with_transactional_id(Some(self.commit.transactional_id.clone()));
        self.leader.call(&request, VERSION, |it| Ok(produce::outcome(it)?.error_code)).await?;
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        let commit = &mut self.commit;
        let reply = self.coordinator.call(commit, END_TXN_VERSION, |it| Ok(it.error_code)).await?;
        (commit.producer_id, commit.producer_epoch) = (reply.producer_id, reply.producer_epoch);
        Ok(())
    }
}

impl Client for Producer {
    async fn work(&mut self, end: End) -> Result<usize> {
        let mut committed = 0;
        while !end.is_reached(committed) {
            self.produce().await?;
            self.commit().await?;
            committed += 1;
        }
        Ok(committed)
    }
}
