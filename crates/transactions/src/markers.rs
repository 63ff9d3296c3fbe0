//! Gets a decided transaction's markers into its partitions, wherever those are led.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::future::join_all;
use klamm_protocol::records::{Marker, TxnProtocol};
use klamm_protocol::{BrokerId, ErrorCode, LeaderEpoch, TopicPartition};
use tokio::time::sleep;

use crate::Outcomes;
use crate::transaction::{Producer, State, Transaction};

const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(10))
    .with_max_delay(Duration::from_millis(500))
    .without_max_times();

/// The operator hears of a transaction that is unfinished after this many rounds: about a minute.
const ROUNDS_BEFORE_WARNING: usize = 120;

/// One transaction's markers for some of its partitions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Markers {
    pub producer: Producer,
    pub marker: Marker,
    /// In v2 the markers' epoch is above that of the records which they end.
    pub protocol: TxnProtocol,
    pub partitions: Vec<TopicPartition>,
}

impl Markers {
    /// The markers that a transaction is waiting for, if it is.
    pub(crate) fn of(transaction: &Transaction, epoch: LeaderEpoch) -> Option<Self> {
        let State::Prepare(outcome) = transaction.state else { return None };
        Some(Self {
            producer: transaction.producer,
            marker: Marker { outcome, coordinator_epoch: epoch.0 },
            protocol: transaction.protocol,
            partitions: transaction.partitions.iter().cloned().collect(),
        })
    }
}

/// Where a partition takes writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    At(BrokerId),
    /// Nowhere for now, or it is not known.
    Unavailable,
    /// The partition certainly no longer exists.
    Deleted,
}

/// The seam between the coordinator and the leaders of the partitions in its transactions.
#[async_trait]
pub trait Leaders: Send + Sync {
    /// The location of each partition, in order.
    async fn locate(&self, partitions: &[TopicPartition]) -> Vec<Location>;

    /// Has a broker, perhaps this one, append markers and commit them. Returns within a bounded
    /// time, with an outcome for each partition. A marker that failed may yet have been written.
    async fn write(&self, leader: BrokerId, markers: &Markers) -> Outcomes;
}

/// Returns once every partition that still exists has its marker.
///
/// A coordinator that has been replaced is refused, and keeps trying until it learns so and drops
/// this future. It must not take the refusal for success.
pub(crate) async fn write_all(leaders: &dyn Leaders, id: &str, mut markers: Markers) {
    for (round, pause) in (1..).zip(PAUSES.build()) {
        let partitions = mem::take(&mut markers.partitions);
        let failures = write_once(leaders, &markers, partitions).await;
        let Some((partition, code)) = failures.first() else { return };
        if round == ROUNDS_BEFORE_WARNING {
            tracing::warn!(
                "The transaction of {id:?} cannot finish until {partition} takes its marker: {code}"
            );
        }
        markers.partitions = failures.into_iter().map(|(partition, _)| partition).collect();
        sleep(pause).await;
    }
    unreachable!("the pauses never end");
}

/// Writes to all leaders at once, and returns the partitions to try again.
async fn write_once(
    leaders: &dyn Leaders,
    like: &Markers,
    partitions: Vec<TopicPartition>,
) -> Vec<(TopicPartition, ErrorCode)> {
    let (mut by_leader, mut failures) = (BTreeMap::new(), Vec::new());
    for (location, partition) in leaders.locate(&partitions).await.into_iter().zip(partitions) {
        match location {
            Location::At(leader) => {
                by_leader.entry(leader).or_insert_with(|| like.clone()).partitions.push(partition);
            }
            Location::Unavailable => failures.push((partition, ErrorCode::LeaderNotAvailable)),
            Location::Deleted => {}
        }
    }
    let writes = by_leader.iter().map(|(&leader, markers)| leaders.write(leader, markers));
    let outcomes = join_all(writes).await;
    for (markers, outcomes) in by_leader.into_values().zip(outcomes) {
        for (partition, outcome) in markers.partitions.into_iter().zip(outcomes) {
            match outcome {
                // A partition that has seen a later epoch holds nothing more of this transaction.
                Ok(()) | Err(ErrorCode::InvalidProducerEpoch) => {}
                Err(code) => failures.push((partition, code)),
            }
        }
    }
    failures
}
