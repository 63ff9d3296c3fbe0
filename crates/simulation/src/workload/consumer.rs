//! A `read_committed` consumer, which also asks where its partition ends.

use std::collections::BTreeSet;

use klamm_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use klamm_protocol::messages::fetch_response::PartitionData;
use klamm_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::messages::{FetchRequest, ListOffsetsRequest};
use klamm_protocol::records::{TxnOutcome, batches};
use klamm_protocol::{ErrorCode, Offset};
use klamm_replication::Isolation;

use super::client::{Answer, Client, Route, check_code, sleep_millis};
use crate::event::{Content, Contents, Entry, Event};
use crate::history::record;
use crate::machine::chance::{one_in, pick};
use crate::topics::{NamedPartition, PartitionId};

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;

pub(super) async fn run(mut client: Client, slot: NamedPartition) {
    let mut consumer = Consumer::default();
    loop {
        let route = client.route(slot).await;
        let partition = route.partition;
        let answer = if one_in(2) {
            let isolation = pick(&[Isolation::ReadCommitted, Isolation::ReadUncommitted]);
            let end = list_end(&mut client, route, isolation).await;
            end.map(|end| record(Event::Listed { partition, isolation, end }))
        } else {
            consumer.poll(&mut client, route).await.map(|ends| {
                for (isolation, end) in ends {
                    record(Event::Fetched { partition, isolation, end });
                }
            })
        };
        if client.back_off_on_error(slot, answer).await.is_ok() {
            sleep_millis(0..=200).await;
        }
        if one_in(30) {
            consumer = Consumer::default();
        }
    }
}

pub(super) async fn list_end(
    client: &mut Client,
    route: Route,
    isolation: Isolation,
) -> Answer<Offset> {
    list(client, route, isolation, LATEST).await
}

async fn list(client: &mut Client, route: Route, isolation: Isolation, at: i64) -> Answer<Offset> {
    let query = ListOffsetsPartition::default()
        .with_partition_index(route.partition.index)
        .with_current_leader_epoch(route.epoch)
        .with_timestamp(at);
    let topic = ListOffsetsTopic::default()
        .with_name(route.partition.topic.wire_name())
        .with_partitions(vec![query]);
    let request = ListOffsetsRequest::default()
        .with_replica_id((-1).into())
        .with_isolation_level(i8::from(isolation == Isolation::ReadCommitted))
        .with_topics(vec![topic]);
    let reply = &client.call(route.leader, request, 7).await?.topics[0].partitions[0];
    check_code(reply.error_code, Offset(reply.offset))
}

/// Reads from the start of a partition.
pub(super) struct Consumer {
    pub(super) position: Offset,
    pub(super) contents: Contents,
}

impl Default for Consumer {
    fn default() -> Self {
        Self {
            position: Offset(0),
            contents: Contents { start: Offset(0), values: <_>::default() },
        }
    }
}

impl Consumer {
    /// Fetches once, and returns where the partition is said to end.
    pub(super) async fn poll(
        &mut self,
        client: &mut Client,
        route: Route,
    ) -> Answer<[(Isolation, Offset); 2]> {
        let mut response = client.call(route.leader, self.request(route), 15).await?;
        let data = check_code(response.error_code, &mut response.responses)?
            .remove(0)
            .partitions
            .remove(0);
        if data.error_code == ErrorCode::OffsetOutOfRange.code() {
            let start = list(client, route, Isolation::ReadCommitted, EARLIEST).await?;
            (self.position, self.contents.start) = (start, start);
        }
        check_code(data.error_code, ())?;
        self.take_in(route.partition, &data);
        Ok([
            (Isolation::ReadCommitted, Offset(data.last_stable_offset)),
            (Isolation::ReadUncommitted, Offset(data.high_watermark)),
        ])
    }

    fn request(&self, route: Route) -> FetchRequest {
        let position = FetchPartition::default()
            .with_partition(route.partition.index)
            .with_current_leader_epoch(route.epoch)
            .with_fetch_offset(self.position.0)
            .with_partition_max_bytes(pick(&[500, 1 << 20]));
        let topic = FetchTopic::default()
            .with_topic_id(route.partition.id.0)
            .with_partitions(vec![position]);
        FetchRequest::default().with_isolation_level(1).with_topics(vec![topic])
    }

    /// Skips a producer's records from the start of an aborted transaction to its marker.
    fn take_in(&mut self, partition: PartitionId, data: &PartitionData) {
        let mut aborted = data.aborted_transactions.clone().unwrap_or_default();
        let (records, mut skipped) = (data.records.clone().unwrap_or_default(), BTreeSet::new());
        for batch in batches(&records).map(|batch| batch.expect("a fetched batch is well formed")) {
            let header = batch.header();
            if header.base_offset() > self.position {
                record(Event::Skipped { partition, from: self.position, to: header.base_offset() });
            }
            let begun = aborted.extract_if(.., |it| it.first_offset <= header.last_offset().0);
            skipped.extend(begun.map(|transaction| transaction.producer_id.0));
            let producer = header.producer().map_or(-1, |(id, _)| id.0);
            let is_aborted = header.is_transactional() && skipped.contains(&producer);
            for Entry { offset, content, .. } in Entry::all_in(partition.topic, &batch) {
                match content {
                    Content::Marker(TxnOutcome::Abort) => drop(skipped.remove(&producer)),
                    Content::Value(value) if !is_aborted && offset >= self.position => {
                        record(Event::Read { partition, offset, value });
                        self.contents.values.insert(offset, value);
                    }
                    _ => {}
                }
            }
            self.position = header.next_offset();
        }
    }
}
