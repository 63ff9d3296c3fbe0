//! What a leader does to its log: append, commit, and delete records on request.

use std::sync::Arc;

use klamm_log::{AppendOrigin, Appended};
use klamm_protocol::records::{BatchHeader, ProduceRules, ValidBatch};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};
use tokio::time::Instant;

use super::{Commit, Replica, Role, State, TxnCheck};
use crate::watch::Change;
use crate::{Acks, Produced, ReplicaError};

/// The terms of an append.
pub(crate) struct Append {
    pub(crate) origin: AppendOrigin,
    pub(crate) acks: Acks,
    pub(crate) check: TxnCheck,
    /// The epoch that the writer was made for, if it was made for one.
    pub(crate) epoch: Option<LeaderEpoch>,
    pub(crate) now: Timestamp,
}

impl Replica {
    /// What the topic asks of a produced batch.
    pub(crate) fn produce_rules(&self, accepts_zstd: bool) -> Result<ProduceRules, ReplicaError> {
        let mut state = self.lock()?;
        state.leading(None)?;
        let config = state.log.config();
        Ok(ProduceRules {
            max_message_bytes: config.max_message_bytes,
            compression: config.compression_type,
            level: config.compression_level(),
            accepts_zstd,
            timestamp_type: config.message_timestamp_type,
            timestamp_before_max: config.message_timestamp_before_max,
            timestamp_after_max: config.message_timestamp_after_max,
            requires_key: config.cleanup_policy.compact,
            now: self.host.clock.now(),
        })
    }

    pub(crate) fn append(
        self: &Arc<Self>,
        batch: ValidBatch,
        terms: &Append,
    ) -> Result<Produced, ReplicaError> {
        Ok(self.append_run(&mut [batch], terms)?.remove(0))
    }

    /// Appends the first of `batches`, and those after it that the log takes in the same write.
    /// None of those is transactional, so only the first needs the check of `terms`. Nothing fails
    /// after the write: the min ISR that a commit needs is checked before it, under the same lock.
    pub(crate) fn append_run(
        self: &Arc<Self>,
        batches: &mut [ValidBatch],
        terms: &Append,
    ) -> Result<Vec<Produced>, ReplicaError> {
        let Append { origin, acks, ref check, epoch, now } = *terms;
        let mut state = self.lock()?;
        let (log, leading) = state.leading(epoch)?;
        if acks == Acks::All && !leading.leader.has_min_isr(leading.min_isr) {
            return Err(ReplicaError::NotEnoughReplicas);
        }
        check.run(log, batches[0].header())?;
        let old_end = log.end_offset();
        leading.leader.before_append(old_end, Instant::now);
        let run = log.append_as_leader(batches, leading.leader.epoch, origin, now);
        let run = self.checked(log.dir(), run)?;
        // A duplicate adds nothing.
        if log.end_offset() > old_end {
            self.count_in(&batches[..run.len()]);
        }
        state.signal(Change::Appended);
        state.advance_high_watermark();
        let must_flush = self.plan_flush(&mut state, now);
        let produced =
            run.into_iter().map(|Appended { base_offset, next_offset, log_append_time }| {
                // A duplicate waits too: its first copy may not be replicated yet.
                let commit =
                    if acks == Acks::All { state.commit(epoch, next_offset)? } else { None };
                let start_offset = state.log.start_offset();
                Ok(Produced {
                    base_offset,
                    next_offset,
                    log_append_time,
                    start_offset,
                    commit,
                    must_flush,
                })
            });
        produced.collect()
    }

    fn count_in(&self, batches: &[ValidBatch]) {
        let headers = batches.iter().map(ValidBatch::header);
        self.traffic.bytes_in.add(headers.clone().map(BatchHeader::size).sum());
        // A marker is no record of a client's.
        let counts = headers.filter(|it| !it.is_control()).map(|it| it.record_count() as usize);
        self.traffic.records_in.add(counts.sum());
    }

    /// Moves the log start offset to `before`, or to the high watermark, and returns it.
    pub(crate) fn delete_records(&self, before: Option<Offset>) -> Result<Offset, ReplicaError> {
        let mut state = self.lock()?;
        state.leading(None)?;
        if !state.log.config().cleanup_policy.delete {
            return Err(ReplicaError::DeletionForbidden);
        }
        let bounds = state.bounds();
        let before = before.unwrap_or(bounds.high_watermark);
        if before < Offset(0) || before > bounds.high_watermark {
            return Err(ReplicaError::OffsetOutOfRange(bounds));
        }
        state.log.advance_start_offset(before);
        state.signal(Change::Other);
        Ok(before)
    }

    /// Waits until every live replica starts at `offset` or later, and returns the lowest start.
    pub(crate) async fn low_watermark_reaches(
        &self,
        offset: Offset,
    ) -> Result<Offset, ReplicaError> {
        loop {
            let moved = self.followers_moved.notified();
            match self.low_watermark()? {
                Some(lowest) if lowest >= offset => return Ok(lowest),
                _ => moved.await,
            }
        }
    }

    fn low_watermark(&self) -> Result<Option<Offset>, ReplicaError> {
        let image = self.host.cluster.image();
        let mut state = self.lock()?;
        let (log, leading) = state.leading(None)?;
        let mut live = leading.leader.followers().iter().filter(|it| image.broker(it.id).is_some());
        Ok(live.try_fold(log.start_offset(), |lowest, it| Some(lowest.min(it.start_offset()?))))
    }
}

impl State {
    /// A wait for the watermark to reach `offset`, unless it has.
    pub(super) fn commit(
        &mut self,
        epoch: Option<LeaderEpoch>,
        offset: Offset,
    ) -> Result<Option<Commit>, ReplicaError> {
        let (log, leading) = self.leading(epoch)?;
        if offset <= log.high_watermark() {
            Ok(None)
        } else if leading.leader.has_min_isr(leading.min_isr) {
            Ok(Some(leading.commits.add(offset)))
        } else {
            Err(ReplicaError::NotEnoughReplicasAfterAppend)
        }
    }

    pub(super) fn advance_high_watermark(&mut self) {
        let Role::Leader(leading) = &mut self.role else { return };
        if !leading.leader.has_min_isr(leading.min_isr) {
            return leading.commits.fail_below_min_isr();
        }
        let reached = leading.leader.high_watermark(self.log.end_offset(), leading.min_isr);
        if let Some(offset) = reached.filter(|offset| *offset > self.log.high_watermark()) {
            self.log.set_high_watermark(offset);
            leading.commits.complete(offset);
            self.signal(Change::Committed);
        }
    }
}
