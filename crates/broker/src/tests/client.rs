//! The few requests that these tests send, each for the one partition of a topic.

use kafka_protocol::protocol::Request;
use klamm_config::Endpoint;
use klamm_metadata::ClusterImage;
use klamm_peer::{Network, Peer, Tcp};
use klamm_protocol::messages::delete_records_request::{
    DeleteRecordsPartition, DeleteRecordsTopic,
};
use klamm_protocol::messages::fetch_request::{FetchPartition, FetchTopic, ReplicaState};
use klamm_protocol::messages::fetch_response::PartitionData;
use klamm_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{
    DeleteRecordsRequest, FetchRequest, ListOffsetsRequest, ProduceRequest, TopicName,
    TransactionalId,
};
use klamm_protocol::records::{ValidBatch, testing};
use klamm_protocol::{BrokerId, ErrorCode};

use super::PATIENCE;
use super::cluster::TOPIC;

pub(super) const CONSUMER: i32 = -1;
const TIMEOUT_MS: i32 = PATIENCE.as_millis() as i32;

pub(super) struct Client {
    peer: Peer,
    topic: &'static str,
}

fn unless<T>(error_code: i16, value: T) -> Result<T, ErrorCode> {
    ErrorCode::try_from_code(error_code).map_or(Ok(value), Err)
}

impl Client {
    pub(super) async fn connect(endpoint: &Endpoint) -> Self {
        Self { peer: Peer::new(Tcp.connect(endpoint).await.unwrap(), "test".into()), topic: TOPIC }
    }

    pub(super) fn of_topic(self, topic: &'static str) -> Self {
        Self { topic, ..self }
    }

    fn topic(&self) -> TopicName {
        TopicName(self.topic.into())
    }

    pub(super) async fn call<R: Request>(&mut self, request: R, version: i16) -> R::Response {
        self.peer.call(&request, version).await.unwrap()
    }

    /// Produces with `acks=all`.
    pub(super) async fn commit(&mut self, value: &str) -> Result<i64, ErrorCode> {
        self.produce(testing::batch(&[value]), -1, TIMEOUT_MS).await
    }

    /// Produces with `acks=1`.
    pub(super) async fn append(&mut self, value: &str) -> Result<i64, ErrorCode> {
        self.produce(testing::batch(&[value]), 1, TIMEOUT_MS).await
    }

    pub(super) async fn produce(
        &mut self,
        batch: ValidBatch,
        acks: i16,
        timeout_ms: i32,
    ) -> Result<i64, ErrorCode> {
        let request = ProduceRequest::default().with_acks(acks).with_timeout_ms(timeout_ms);
        self.send_batch(request, batch, 9).await
    }

    /// Produces in a transaction, with `acks=all`.
    pub(super) async fn produce_in(
        &mut self,
        transactional_id: &'static str,
        batch: ValidBatch,
        version: i16,
    ) -> Result<i64, ErrorCode> {
        let id = Some(TransactionalId(transactional_id.into()));
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(TIMEOUT_MS);
        self.send_batch(request.with_transactional_id(id), batch, version).await
    }

    async fn send_batch(
        &mut self,
        request: ProduceRequest,
        batch: ValidBatch,
        version: i16,
    ) -> Result<i64, ErrorCode> {
        let data = PartitionProduceData::default().with_records(Some(batch.to_vec().into()));
        let data =
            TopicProduceData::default().with_name(self.topic()).with_partition_data(vec![data]);
        let response = self.call(request.with_topic_data(vec![data]), version).await;
        let reply = &response.responses[0].partition_responses[0];
        unless(reply.error_code, reply.base_offset)
    }

    pub(super) async fn fetch(
        &mut self,
        replica: i32,
        position: FetchPartition,
    ) -> Result<PartitionData, ErrorCode> {
        let position = position.with_partition_max_bytes(i32::MAX);
        let fetch = FetchTopic::default().with_topic(self.topic()).with_partitions(vec![position]);
        let request =
            FetchRequest::default().with_replica_id(replica.into()).with_topics(vec![fetch]);
        let data = self.call(request, 12).await.responses.remove(0).partitions.remove(0);
        unless(data.error_code, data)
    }

    /// Fetches from the start of the log, as the present run of `follower` would.
    pub(super) async fn fetch_as(&mut self, follower: i32, image: &ClusterImage) {
        let incarnation = image.broker(BrokerId(follower)).unwrap().incarnation;
        let state = ReplicaState::default().with_replica_id(follower.into());
        let position = FetchPartition::default().with_partition_max_bytes(i32::MAX);
        let fetch = FetchTopic::default().with_topic_id(image.topic(TOPIC).unwrap().id.0);
        let request = FetchRequest::default()
            .with_replica_state(state.with_replica_epoch(incarnation.0))
            .with_topics(vec![fetch.with_partitions(vec![position])]);
        assert_eq!(self.call(request, 15).await.responses[0].partitions[0].error_code, 0);
    }

    /// The values that a consumer sees from `offset` on, joined by spaces, or the error.
    pub(super) async fn consume(&mut self, offset: i64) -> String {
        match self.fetch(CONSUMER, FetchPartition::default().with_fetch_offset(offset)).await {
            Ok(data) => {
                let values = testing::values(&data.records.unwrap());
                values.into_iter().map(|(_, value)| value).collect::<Vec<_>>().join(" ")
            }
            Err(error) => format!("{error:?}"),
        }
    }

    pub(super) async fn latest_offset(&mut self, leader_epoch: i32) -> Result<i64, ErrorCode> {
        let latest = ListOffsetsPartition::default()
            .with_timestamp(-1)
            .with_current_leader_epoch(leader_epoch);
        let topic =
            ListOffsetsTopic::default().with_name(self.topic()).with_partitions(vec![latest]);
        let request = ListOffsetsRequest::default().with_replica_id(CONSUMER.into());
        let response = self.call(request.with_topics(vec![topic]), 7).await;
        let reply = &response.topics[0].partitions[0];
        unless(reply.error_code, reply.offset)
    }

    pub(super) async fn delete_before(&mut self, offset: i64) -> Result<i64, ErrorCode> {
        let cut = DeleteRecordsPartition::default().with_offset(offset);
        let topic =
            DeleteRecordsTopic::default().with_name(self.topic()).with_partitions(vec![cut]);
        let request = DeleteRecordsRequest::default().with_timeout_ms(TIMEOUT_MS);
        let response = self.call(request.with_topics(vec![topic]), 2).await;
        let reply = &response.topics[0].partitions[0];
        unless(reply.error_code, reply.low_watermark)
    }
}
