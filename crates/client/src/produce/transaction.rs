//! A producer's dealings with its transaction coordinator, by the classic protocol.

use std::collections::BTreeSet;

use klamm_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use klamm_protocol::messages::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, EndTxnRequest,
};
use klamm_protocol::{ErrorCode, ProducerEpoch, ProducerId, TopicName};

use crate::client::wire;
use crate::{Client, Result};

/// The transactions of one producer, which writes to one topic.
pub(super) struct Transactions {
    pub(super) id: String,
    identity: (ProducerId, ProducerEpoch),
    /// The partitions of the open transaction.
    added: BTreeSet<i32>,
}

impl Transactions {
    pub(super) fn new(id: &str, identity: (ProducerId, ProducerEpoch)) -> Self {
        Self { id: id.into(), identity, added: BTreeSet::new() }
    }

    /// Opens a transaction if none is open.
    pub(super) async fn add(
        &mut self,
        client: &Client,
        topic: &TopicName,
        partitions: BTreeSet<i32>,
    ) -> Result<()> {
        let new = Vec::from_iter(&partitions - &self.added);
        if new.is_empty() {
            return Ok(());
        }
        let topic = AddPartitionsToTxnTopic::default().with_name(topic.into()).with_partitions(new);
        let (producer, epoch) = self.identity;
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(wire(&self.id))
            .with_v3_and_below_producer_id(producer.0.into())
            .with_v3_and_below_producer_epoch(epoch.0)
            .with_v3_and_below_topics(vec![topic]);
        client.tell_coordinator(&self.id, &request, first_error).await?;
        self.added.extend(partitions);
        Ok(())
    }

    pub(super) async fn commit(&mut self, client: &Client) -> Result<()> {
        if self.added.is_empty() {
            return Ok(());
        }
        let (producer, epoch) = self.identity;
        let request = EndTxnRequest::default()
            .with_transactional_id(wire(&self.id))
            .with_producer_id(producer.0.into())
            .with_producer_epoch(epoch.0)
            .with_committed(true);
        client.tell_coordinator(&self.id, &request, |reply| reply.error_code).await?;
        self.added.clear();
        Ok(())
    }
}

/// When one partition is refused, the others say only that they were not attempted.
fn first_error(reply: &AddPartitionsToTxnResponse) -> i16 {
    let topics = reply.results_by_topic_v3_and_below.iter();
    let codes = topics.flat_map(|topic| &topic.results_by_partition);
    let errors = codes.map(|it| it.partition_error_code).filter(|code| *code != 0);
    errors.min_by_key(|code| *code == ErrorCode::OperationNotAttempted.code()).unwrap_or(0)
}
