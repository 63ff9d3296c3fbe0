//! DescribeProducers: the producers that a replica remembers, and where their transactions start.
//!
//! A follower answers too. A partition that is named twice is described once.

use std::collections::HashSet;

use klamm_log::ActiveProducer;
use klamm_metadata::check_topic_name;
use klamm_protocol::Offset;
use klamm_protocol::messages::describe_producers_response::{
    PartitionResponse, ProducerState, TopicResponse,
};
use klamm_protocol::messages::{DescribeProducersRequest, DescribeProducersResponse};
use klamm_replication::{ReplicaError, TopicKey, active_producers};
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
    let mut response = DescribeProducersResponse::default();
    for topic in request.topics {
        let key = TopicKey::Name((&topic.name).into());
        let permitted = context.authorize_topic(Operation::Read, &key);
        let illegal = check_topic_name(&topic.name).err();
        let mut partitions = Vec::new();
        for &index in &topic.partition_indexes {
            if !seen.insert((key.clone(), index)) {
                continue;
            }
            let mut reply = PartitionResponse::default().with_partition_index(index);
            if let Err(denied) = &permitted {
                partitions.push(reply.with_error_code(denied.code().code()));
                continue;
            }
            let producers = match context.services.replicas.get(&key, index) {
                Ok(replica) => active_producers(&replica).await,
                Err(error) => Err(error),
            };
            match producers {
                Ok(producers) => reply.active_producers = producers.iter().map(state).collect(),
                Err(ReplicaError::UnknownPartition) => {
                    reply.error_code = unknown_topic(&topic.name).code();
                    if let Some(illegal) = &illegal
                        && messages.next().is_some()
                    {
                        reply.error_message = illegal.wire_message();
                    }
                }
                Err(error) => reply.error_code = error.code().code(),
            }
            partitions.push(reply);
        }
        let reply = TopicResponse::default().with_partitions(partitions);
        response.topics.push(reply.with_name(topic.name));
    }
    response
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
