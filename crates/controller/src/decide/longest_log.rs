//! Which log survives when every replica that was known to be complete has crashed.
//!
//! A replica is *complete* if it has every committed record, and has *crashed* if it has come back
//! without a clean stop. Each replica reports where its log ends. The one that is elected keeps its
//! records, and the others truncate to match it. The choice has three steps:
//!
//! 1. Find the *reference log*: the longest among the *lapsed* replicas, which had every committed
//!    record until they crashed or the min ISR was changed.
//! 2. Pass over each other replica that [may have diverged](may_have_diverged) from the reference.
//! 3. Elect the longest log that is left, by [`LogLength`].
//!
//! # Example
//!
//! Broker 1 led epoch 1, wrote records that nobody copied, and dropped out of the ISR. Brokers 2
//! and 3 went on in epoch 2, in which no producer wrote. Then all three lost power. The partition
//! is now in epoch 3, without a leader, and they report:
//!
//! | Broker | Lapsed | Epoch of last record | Log end offset | High watermark |
//! |---|---|---|---|---|
//! | 1 | no | 1 | 60 | 30 |
//! | 2 | yes | 0 | 40 | 30 |
//! | 3 | yes | 0 | 50 | 30 |
//!
//! Broker 3 has the reference log. Broker 1 has the latest epoch. But during epoch 2 the high
//! watermark may have risen to 50 over the old records of epoch 0, and at those offsets broker 1 has
//! other records. So broker 1 is passed over, and broker 3 leads.
//!
//! Had broker 1 reported a high watermark of 51, that would prove that broker 3 has lost a
//! committed record, and broker 1 would lead.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use klamm_metadata::LogEnd;
use klamm_protocol::{BrokerId, LeaderEpoch, Offset};

/// The log ends that the replicas of one leaderless partition have reported.
pub(super) struct ReportedLogs {
    ends: BTreeMap<BrokerId, LogEnd>,
    /// The greatest end offset of an empty log. Retention has deleted the records below it.
    deleted_below: Option<Offset>,
}

/// Logs are compared by these fields, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LogLength {
    /// A later epoch beats a greater offset, which may be a tail that was never committed. `None`
    /// for an empty log, and for one that holds only records which retention has deleted from
    /// another replica.
    last_epoch: Option<LeaderEpoch>,
    end_offset: Offset,
    /// A log that retention has emptied beats one that still holds the deleted records.
    is_empty: bool,
}

impl ReportedLogs {
    pub(super) fn new(reports: impl IntoIterator<Item = (BrokerId, LogEnd)>) -> Self {
        let ends = BTreeMap::from_iter(reports);
        let empty_logs = ends.values().filter(|end| end.last_epoch.is_none());
        let deleted_below = empty_logs.map(|end| end.end_offset).max();
        Self { ends, deleted_below }
    }

    /// The first candidate whose log is as long as the longest that has not diverged. `None` if
    /// only a replica that is no candidate has such a log.
    pub(super) fn longest_trusted(
        &self,
        mut candidates: impl Iterator<Item = BrokerId>,
        lapsed: &[BrokerId],
    ) -> Option<BrokerId> {
        let reference = self.reference_log(lapsed);
        let trusted = self.ends.iter().filter(|(id, end)| match reference {
            Some(reference) => lapsed.contains(id) || !may_have_diverged(end, reference),
            None => true,
        });
        let longest = trusted.map(|(&id, _)| self.length(id)).max()?;
        candidates.find(|&id| self.length(id) == longest)
    }

    /// For an unclean election: the first candidate with the longest log, diverged or not. One that
    /// has not reported comes last.
    pub(super) fn longest(&self, candidates: impl Iterator<Item = BrokerId>) -> Option<BrokerId> {
        candidates.min_by_key(|&id| Reverse(self.length(id)))
    }

    fn reference_log(&self, lapsed: &[BrokerId]) -> Option<&LogEnd> {
        let longest = lapsed.iter().max_by_key(|&&id| self.length(id))?;
        self.ends.get(longest)
    }

    fn length(&self, id: BrokerId) -> Option<LogLength> {
        let end = self.ends.get(&id)?;
        let has_undeleted_records = self.deleted_below.is_none_or(|below| end.end_offset > below);
        Some(LogLength {
            last_epoch: if has_undeleted_records { end.last_epoch } else { None },
            end_offset: end.end_offset,
            is_empty: end.last_epoch.is_none(),
        })
    }
}

/// Whether the `log` of a replica that was out of sync may have other records than the committed
/// ones. The replica may have led its last epoch alone, and the next leader may then have committed
/// older records at the same offsets.
fn may_have_diverged(log: &LogEnd, reference: &LogEnd) -> bool {
    // The records of one epoch come from one leader, so the shorter log is a prefix of the longer.
    if log.last_epoch == reference.last_epoch {
        return false;
    }
    // A reference that has lost everything shows nothing.
    if reference.end_offset <= Offset(0) {
        return false;
    }
    !ends_in_last_led_epoch(log) && !has_records_lost_by(log, reference)
}

/// Whether the leaderless epoch directly follows the log's last epoch, so there was no next leader.
fn ends_in_last_led_epoch(log: &LogEnd) -> bool {
    log.last_epoch.is_some_and(|last| last.0.saturating_add(1) == log.leader_epoch.0)
}

/// Whether `log` goes further than `reference`, and a high watermark proves that `reference` has
/// lost committed records.
fn has_records_lost_by(log: &LogEnd, reference: &LogEnd) -> bool {
    let committed = log.high_watermark.max(reference.high_watermark);
    committed > reference.end_offset && log.end_offset > reference.end_offset
}

#[cfg(test)]
mod tests {
    use klamm_protocol::TopicId;

    use super::{BrokerId, LeaderEpoch, LogEnd, Offset, ReportedLogs};

    const REPLICAS: [BrokerId; 3] = [BrokerId(1), BrokerId(2), BrokerId(3)];
    const LAPSED: [BrokerId; 2] = [BrokerId(2), BrokerId(3)];

    fn log(last_epoch: i32, end_offset: i64, high_watermark: i64) -> LogEnd {
        LogEnd {
            topic_id: TopicId(Default::default()),
            partition: 0,
            leader_epoch: LeaderEpoch(3),
            last_epoch: Some(LeaderEpoch(last_epoch)),
            end_offset: Offset(end_offset),
            high_watermark: Offset(high_watermark),
        }
    }

    /// The example at the top of this file, with this log on broker 1.
    fn example(out_of_sync: LogEnd) -> ReportedLogs {
        ReportedLogs::new(REPLICAS.into_iter().zip([out_of_sync, log(0, 40, 30), log(0, 50, 30)]))
    }

    fn leader(out_of_sync: LogEnd) -> Option<BrokerId> {
        example(out_of_sync).longest_trusted(REPLICAS.into_iter(), &LAPSED)
    }

    #[test]
    fn later_epoch_that_may_have_diverged_loses_to_the_longest_lapsed_log() {
        assert_eq!(leader(log(1, 60, 30)), Some(BrokerId(3)));
    }

    #[test]
    fn later_epoch_wins_if_a_watermark_proves_that_the_lapsed_logs_lost_records() {
        assert_eq!(leader(log(1, 60, 50)), Some(BrokerId(3)));
        assert_eq!(leader(log(1, 60, 51)), Some(BrokerId(1)));
    }

    #[test]
    fn last_epoch_that_had_a_leader_wins() {
        assert_eq!(leader(log(2, 60, 30)), Some(BrokerId(1)));
    }

    #[test]
    fn longer_log_of_the_same_epoch_wins() {
        assert_eq!(leader(log(0, 60, 30)), Some(BrokerId(1)));
    }

    #[test]
    fn only_an_unclean_election_passes_over_the_longest_trusted_log() {
        let logs = example(log(1, 60, 30));
        let candidates = [BrokerId(1), BrokerId(2)];
        assert_eq!(logs.longest_trusted(candidates.into_iter(), &LAPSED), None);
        assert_eq!(logs.longest(candidates.into_iter()), Some(BrokerId(1)));
    }
}
