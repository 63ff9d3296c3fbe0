//! Producers outside transactions, and the batches that all producers send.

use bytes::Bytes;
use klamm_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{InitProducerIdRequest, ProduceRequest, ProduceResponse};
use klamm_protocol::records::{BatchBuilder, Compression};
use klamm_protocol::{Clock, ErrorCode, Offset, ProducerEpoch, ProducerId};

use super::client::{Answer, Client, TIMEOUT_MS, check_code, sleep_millis};
use crate::event::{Event, Value, Writer};
use crate::history::{next_number, record};
use crate::machine::chance::pick;
use crate::machine::time::WallClock;
use crate::topics::{NamedPartition, PartitionId};

/// The first version that names a topic by its id.
const BY_ID: i16 = 13;

pub(super) type Producer = (ProducerId, ProducerEpoch);

pub(super) struct Batch {
    values: Vec<Value>,
    bytes: Bytes,
}

impl Batch {
    /// New values. With a producer, they take the next numbers of its sequence.
    pub(super) fn new(writer: Writer, sequence: Option<(Producer, &mut i32)>) -> Self {
        let values: Vec<_> = (0..fastrand::u8(1..=3)).map(|_| Value(next_number())).collect();
        let mut builder = BatchBuilder::new(Compression::None, WallClock.now());
        if let Some(((id, epoch), next)) = sequence {
            builder = builder.producer(id, epoch, *next);
            *next += values.len() as i32;
        }
        if let Writer::In(_) = writer {
            builder = builder.transactional();
        }
        for &value in &values {
            record(Event::Sent { value, writer });
            builder.push(Some(&value.key().to_be_bytes()), Some(&value.0.to_be_bytes()));
        }
        Self { values, bytes: builder.finish().to_vec().into() }
    }

    /// With `acks=all`.
    pub(super) fn request(&self, partition: PartitionId) -> ProduceRequest {
        let data = PartitionProduceData::default()
            .with_index(partition.index)
            .with_records(Some(self.bytes.clone()));
        let topic = TopicProduceData::default()
            .with_name(partition.topic.wire_name())
            .with_topic_id(partition.id.0)
            .with_partition_data(vec![data]);
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(TIMEOUT_MS);
        request.with_topic_data(vec![topic])
    }

    pub(super) fn acknowledged(&self, partition: PartitionId, base: Offset) {
        for (index, &value) in (0..).zip(&self.values) {
            record(Event::Acknowledged { partition, offset: base + index, value });
        }
    }
}

pub(super) fn base_offset(response: ProduceResponse) -> Answer<Offset> {
    let reply = &response.responses[0].partition_responses[0];
    check_code(reply.error_code, Offset(reply.base_offset))
}

/// Sends a new batch once.
pub(super) async fn send_plain(client: &mut Client, slot: NamedPartition, acks: i16) -> Answer<()> {
    let (route, batch) = (client.route(slot).await, Batch::new(Writer::Plain, None));
    let request = batch.request(route.partition).with_acks(acks);
    let answer = client.call(route.leader, request, BY_ID).await.and_then(base_offset);
    let base = client.back_off_on_error(slot, answer).await?;
    if acks == -1 {
        batch.acknowledged(route.partition, base);
    }
    Ok(())
}

/// With `acks=1` it promises nothing, and leaves tails that replicas must truncate.
pub(super) async fn plain(mut client: Client, slot: NamedPartition) {
    loop {
        send_plain(&mut client, slot, pick(&[-1, 1, 1])).await.ok();
        sleep_millis(0..=250).await;
    }
}

/// Keeps up to three batches in flight, and sends each until it is acknowledged.
pub(super) async fn idempotent(mut client: Client, slot: NamedPartition) {
    loop {
        let request = InitProducerIdRequest::default().with_transactional_id(None);
        match client.call_any(request, 4).await.and_then(|it| check_code(it.error_code, it)) {
            Ok(it) => {
                let producer = (ProducerId(it.producer_id.0), ProducerEpoch(it.producer_epoch));
                produce_as(producer, &mut client, slot).await;
            }
            Err(_) => sleep_millis(20..=200).await,
        }
    }
}

/// Returns when the partition cannot go on with the producer's sequence.
async fn produce_as(producer: Producer, client: &mut Client, slot: NamedPartition) {
    let partition = client.route(slot).await.partition;
    let (writer, mut sequence, mut unacknowledged) =
        (Writer::Idempotent(producer.0), 0, Vec::new());
    loop {
        if unacknowledged.is_empty() {
            sleep_millis(0..=250).await;
            let batch = |_| Batch::new(writer, Some((producer, &mut sequence)));
            unacknowledged.extend((0..pick(&[1, 1, 2, 3])).map(batch));
        }
        let route = client.route(slot).await;
        if route.partition != partition {
            return;
        }
        let requests: Vec<_> = unacknowledged.iter().map(|it| it.request(partition)).collect();
        let mut responses = client.pipeline(route.leader, &requests, BY_ID).await.into_iter();
        while !unacknowledged.is_empty() {
            let answer = responses.next().ok_or(ErrorCode::NetworkException).and_then(base_offset);
            match client.back_off_on_error(slot, answer).await {
                Ok(base) => unacknowledged.remove(0).acknowledged(partition, base),
                Err(ErrorCode::OutOfOrderSequenceNumber) => {
                    return record(Event::OutOfSequence { partition, writer });
                }
                Err(_) => break,
            }
        }
    }
}
