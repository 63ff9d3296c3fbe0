//! Requests that would cost far more than their size.

use klamm_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{ProduceRequest, TopicName};
use klamm_protocol::records::testing;
use klamm_protocol::{ErrorCode, Timestamp};

use super::cluster::{TOPIC, TestCluster};

fn produce(topic: &str, batches: Vec<PartitionProduceData>) -> ProduceRequest {
    let name = TopicName(topic.to_owned().into());
    let data = TopicProduceData::default().with_name(name).with_partition_data(batches);
    ProduceRequest::default().with_acks(1).with_topic_data(vec![data])
}

#[tokio::test]
async fn a_reply_lists_a_thousand_faulty_records_however_many_batches_have_them() {
    let cluster = TestCluster::start(1, &[]).await;
    let far_ahead = testing::batch_at(Timestamp(1 << 60), &["a"; 600]);
    let data = PartitionProduceData::default().with_records(Some(far_ahead.to_vec().into()));
    let response = cluster[1].client().await.call(produce(TOPIC, vec![data; 3]), 9).await;
    let replies = &response.responses[0].partition_responses;
    assert!(replies.iter().all(|it| it.error_code == ErrorCode::InvalidTimestamp.code()));
    assert_eq!(replies.iter().map(|it| it.record_errors.len()).collect::<Vec<_>>(), [600, 400, 0]);
}

#[tokio::test]
async fn a_huge_topic_name_is_cut_short_and_stays_unknown() {
    let cluster = TestCluster::start(1, &[]).await;
    let request = produce(&"€".repeat(10_000), vec![PartitionProduceData::default()]);
    let reply = cluster[1].client().await.call(request, 9).await.responses.remove(0);
    assert_eq!(reply.name.as_str(), "€".repeat(341));
    assert_eq!(reply.partition_responses[0].error_code, ErrorCode::UnknownTopicOrPartition.code());
}
