//! DeleteRecords: moves log start offsets forward, and answers once the live replicas have too.
//!
//! An offset of -1 stands for the high watermark.

use kafka_protocol::messages::delete_records_response::{
    DeleteRecordsPartitionResult, DeleteRecordsTopicResult,
};
use kafka_protocol::messages::{DeleteRecordsRequest, DeleteRecordsResponse};
use klamm_protocol::Offset;
use klamm_replication::{PartitionKey, TopicKey};

use super::Context;
use super::shared::millis;

pub(super) async fn handle(
    context: &Context<'_>,
    request: DeleteRecordsRequest,
) -> DeleteRecordsResponse {
    let mut cuts = Vec::new();
    for topic in &request.topics {
        let key = TopicKey::Name((&topic.name).into());
        cuts.extend(topic.partitions.iter().map(|it| {
            let before = (it.offset != -1).then_some(Offset(it.offset));
            (PartitionKey { topic: key.clone(), partition: it.partition_index }, before)
        }));
    }
    let replicas = &context.services.replicas;
    let mut results = replicas.delete_records(cuts, millis(request.timeout_ms)).await.into_iter();
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut results).map(|(partition, result)| {
            DeleteRecordsPartitionResult::default()
                .with_partition_index(partition.partition_index)
                .with_low_watermark(Offset::to_wire(result.as_ref().ok().copied()))
                .with_error_code(result.err().map_or(0, |error| error.code().code()))
        });
        DeleteRecordsTopicResult::default()
            .with_partitions(partitions.collect())
            .with_name(topic.name)
    });
    DeleteRecordsResponse::default().with_topics(topics.collect())
}
