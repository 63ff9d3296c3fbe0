//! Asks another replica for lost records.

use std::ops::RangeInclusive;

use bytes::Bytes;
use klamm_node::Node;
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::messages::fetch_request::{FetchPartition, FetchTopic, ReplicaState};
use klamm_protocol::{BrokerId, ErrorCode, LeaderEpoch, Offset, PartitionId};
use tokio::time::timeout;

use super::damaged::NOT_SERVING;
use crate::fetch::request::HEALER_REPLICA_ID;

const VERSIONS: RangeInclusive<i16> = 15..=16;
const MAX_BYTES: i32 = 1 << 20;

pub(super) struct Answer {
    /// From the offset on. There are none if the replica's log ends before it, or diverges.
    pub(super) records: Bytes,
    pub(super) start_offset: Offset,
    pub(super) high_watermark: Offset,
    /// False if the replica is damaged too.
    pub(super) is_whole: bool,
}

/// `last_epoch` is that of the record before `from`. `None` if there is no answer for now.
pub(super) async fn fetch(
    node: &Node,
    peer: BrokerId,
    (topic_id, index): PartitionId,
    from: Offset,
    last_epoch: Option<LeaderEpoch>,
) -> Option<Answer> {
    let position = FetchPartition::default()
        .with_partition(index)
        .with_fetch_offset(from.0)
        .with_last_fetched_epoch(LeaderEpoch::to_wire(last_epoch))
        .with_partition_max_bytes(MAX_BYTES);
    let topic = FetchTopic::default().with_topic_id(topic_id.0).with_partitions(vec![position]);
    let request = FetchRequest::default()
        .with_replica_state(ReplicaState::default().with_replica_id(HEALER_REPLICA_ID.into()))
        .with_topics(vec![topic]);
    let call = node.peers.call(peer, &request, VERSIONS);
    let mut response = timeout(node.config().replica_socket_timeout, call).await.ok()?.ok()?;
    let data = response.responses.pop()?.partitions.pop()?;
    let error = ErrorCode::try_from_code(data.error_code);
    error.is_none_or(|error| error == ErrorCode::OffsetOutOfRange).then(|| Answer {
        records: data.records.unwrap_or_default(),
        start_offset: Offset(data.log_start_offset),
        high_watermark: Offset(data.high_watermark),
        is_whole: Offset(data.last_stable_offset) != NOT_SERVING,
    })
}
