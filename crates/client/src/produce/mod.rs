//! Writes records.

mod partitioner;
mod producer;
mod transaction;

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::messages::ProduceRequest;
use klamm_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::records::{BatchBuilder, Compression, Header};
use klamm_protocol::{Offset, Timestamp, TopicName, TopicPartition};

use self::partitioner::partition_for_key;
pub use self::producer::{Delivery, Producer, ProducerOptions};
use crate::client::wire;
use crate::error::only;
use crate::routing::by_topic;
use crate::{Client, Each, Error, Result};

const ALL_REPLICAS: i16 = -1;

#[derive(Clone, Debug)]
pub struct NewRecord {
    pub timestamp: Timestamp,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Vec<(Bytes, Option<Bytes>)>,
}

impl NewRecord {
    /// About what it takes in a batch.
    pub fn size(&self) -> usize {
        const FRAMING: usize = 10;
        let length = |field: &Option<Bytes>| field.as_ref().map_or(0, Bytes::len);
        let headers: usize =
            self.headers.iter().map(|(key, value)| key.len() + length(value)).sum();
        FRAMING + length(&self.key) + length(&self.value) + headers
    }

    fn add_to(&self, batch: &mut BatchBuilder) {
        let headers =
            self.headers.iter().map(|(key, value)| Header { key, value: value.as_deref() });
        let headers: Vec<_> = headers.collect();
        batch.push_at(self.timestamp, self.key.as_deref(), self.value.as_deref(), &headers);
    }
}

impl Client {
    /// Writes one record with `acks=all`, to the partition given, or else that of its key, or else
    /// any that has a leader. It makes one attempt, since a second could write the record twice.
    pub async fn produce(
        &self,
        topic: &TopicName,
        partition: Option<i32>,
        record: &NewRecord,
    ) -> Result<(i32, Offset)> {
        let described = self.topic(topic).await?;
        let count = described.partitions.len();
        let by_key = record.key.as_ref().map(|key| partition_for_key(key, count) as i32);

        let index = partition.or(by_key).unwrap_or_else(|| described.any_led_partition());
        let mut batch = BatchBuilder::new(Compression::None, record.timestamp);
        record.add_to(&mut batch);
        let batches = [(TopicPartition::new(topic.clone(), index), batch.finish().to_vec().into())];
        let once = self.with_patience(Duration::ZERO);
        Ok((index, only(once.append(&batches.into(), ALL_REPLICAS, None).await)?))
    }

    /// Sends a batch to each partition, and returns where it starts.
    async fn append(
        &self,
        batches: &BTreeMap<TopicPartition, Bytes>,
        acks: i16,
        transactional_id: Option<&str>,
    ) -> Each<TopicPartition, Offset> {
        let append = |leader, partitions: Vec<TopicPartition>| async move {
            let request = ProduceRequest::default()
                .with_transactional_id(transactional_id.map(wire))
                .with_acks(acks)
                .with_timeout_ms(self.timeout_ms())
                .with_topic_data(topic_data(partitions, batches));
            let mut results = Each::new();
            for topic in self.send(&leader, &request).await?.responses {
                for it in topic.partition_responses {
                    let result = Error::check_leader(it.error_code, &it.error_message);
                    let partition = TopicPartition::new(&topic.name, it.index);
                    results.insert(partition, result.map(|()| Offset(it.base_offset)));
                }
            }
            Ok(results)
        };
        self.ask_leaders(Vec::from_iter(batches.keys().cloned()), append).await
    }
}

fn topic_data(
    partitions: Vec<TopicPartition>,
    batches: &BTreeMap<TopicPartition, Bytes>,
) -> Vec<TopicProduceData> {
    let entries = partitions.into_iter().map(|it| {
        let data = PartitionProduceData::default().with_index(it.partition);
        let data = data.with_records(Some(batches[&it].clone()));
        (it, data)
    });
    by_topic(entries, |name, all| {
        TopicProduceData::default().with_name(name).with_partition_data(all)
    })
}
