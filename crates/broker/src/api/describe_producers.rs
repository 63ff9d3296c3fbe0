//! DescribeProducers: the producers that a replica remembers, and where their transactions start.
//!
//! A follower answers too. A partition that is named twice is described once.

use std::collections::HashSet;

use kafka_protocol::messages::describe_producers_response::{
    PartitionResponse, ProducerState, TopicResponse,
};
use kafka_protocol::messages::{DescribeProducersRequest, DescribeProducersResponse};
use klamm_log::ActiveProducer;
use klamm_metadata::check_topic_name;
use klamm_protocol::Offset;
use klamm_replication::{ReplicaError, TopicKey};
use klamm_security::acl::Operation;

use super::Context;
use super::shared::unknown_topic;

/// A message repeats its topic's name, so a small request could otherwise get a huge reply.
const MAX_MESSAGES: usize = 1000;

pub(super) async fn handle(
    context: &Context<'_>,
    request: DescribeProducersRequest,
) -> DescribeProducersResponse {
    let (mut seen, mut messages) = (HashSet::new(), 0..MAX_MESSAGES);
    let topics = request.topics.iter().map(|topic| {
        let key = TopicKey::Name((&topic.name).into());
        let refusal = context.authorize_topic(Operation::Read, &key).err().map(|it| it.code());
        let indexes =
            topic.partition_indexes.iter().filter(|&&index| seen.insert((key.clone(), index)));
        let illegal = check_topic_name(&topic.name).err();
        let unknown = unknown_topic(&topic.name);
        let partitions = indexes.map(|&index| {
            let reply = PartitionResponse::default().with_partition_index(index);
            if let Some(code) = refusal {
                return reply.with_error_code(code.code());
            }
            let replica = context.services.replicas.get(&key, index);
            match replica.and_then(|replica| replica.active_producers()) {
                Ok(producers) => reply.with_active_producers(producers.iter().map(state).collect()),
                Err(ReplicaError::UnknownPartition) => {
                    reply.with_error_code(unknown.code()).with_error_message(
                        illegal
                            .as_ref()
                            .filter(|_| messages.next().is_some())
                            .and_then(|error| error.wire_message()),
                    )
                }
                Err(error) => reply.with_error_code(error.code().code()),
            }
        });
        TopicResponse::default().with_partitions(partitions.collect()).with_name(topic.name.clone())
    });
    DescribeProducersResponse::default().with_topics(topics.collect())
}

fn state(producer: &ActiveProducer) -> ProducerState {
    ProducerState::default()
        .with_producer_id(producer.producer_id.0.into())
        .with_producer_epoch(producer.epoch.0.into())
        .with_last_sequence(producer.last_sequence)
        .with_last_timestamp(producer.last_timestamp.0)
        .with_coordinator_epoch(producer.coordinator_epoch)
        .with_current_txn_start_offset(Offset::to_wire(producer.transaction_start))
}
