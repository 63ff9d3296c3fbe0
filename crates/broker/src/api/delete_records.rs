//! DeleteRecords: moves log start offsets forward, and answers once the live replicas have too.
//!
//! An offset of -1 stands for the high watermark.

use klamm_protocol::Offset;
use klamm_protocol::messages::delete_records_response::{
    DeleteRecordsPartitionResult, DeleteRecordsTopicResult,
};
use klamm_protocol::messages::{DeleteRecordsRequest, DeleteRecordsResponse};
use klamm_replication::{PartitionKey, TopicKey};
use klamm_security::acl::Operation;

use super::Context;
use super::shared::{error_code, millis};

pub(super) async fn handle(
    context: &Context<'_>,
    request: DeleteRecordsRequest,
) -> DeleteRecordsResponse {
    let (mut cuts, mut refusals) = (Vec::new(), Vec::new());
    for topic in &request.topics {
        let key = TopicKey::Name((&topic.name).into());
        let refusal = context.authorize_topic(Operation::Delete, &key).err().map(|it| it.code());
        refusals.push(refusal);
        if refusal.is_some() {
            continue;
        }
        cuts.extend(topic.partitions.iter().map(|it| {
            let before = (it.offset != -1).then_some(Offset(it.offset));
            (PartitionKey { topic: key.clone(), partition: it.partition_index }, before)
        }));
    }
    let replicas = &context.services.replicas;
    let mut results = replicas.delete_records(cuts, millis(request.timeout_ms)).await.into_iter();
    let topics = request.topics.into_iter().zip(refusals).map(|(topic, refusal)| {
        let results = std::iter::from_fn(|| match refusal {
            Some(code) => Some(Err(code)),
            None => Some(results.next()?.map_err(|error| error.code())),
        });
        let partitions = topic.partitions.iter().zip(results).map(|(partition, result)| {
            DeleteRecordsPartitionResult::default()
                .with_partition_index(partition.partition_index)
                .with_low_watermark(Offset::to_wire(result.ok()))
                .with_error_code(error_code(&result))
        });
        DeleteRecordsTopicResult::default()
            .with_partitions(partitions.collect())
            .with_name(topic.name)
    });
    DeleteRecordsResponse::default().with_topics(topics.collect())
}
