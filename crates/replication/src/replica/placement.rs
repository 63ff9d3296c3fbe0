//! The directory that a replica's log is in, and its move to another.

use std::sync::Arc;
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_log::{DirId, Move, MoveStep, Scope};
use klamm_protocol::Offset;

use super::Replica;
use crate::throttle::Throttle;
use crate::{LogUsage, ReplicaError};

const COMPACTION_PAUSE: Duration = Duration::from_millis(100);

/// How far a move has come.
#[derive(Clone, Copy)]
pub(crate) struct Copied {
    size: u64,
    below: Offset,
}

#[derive(PartialEq)]
pub(crate) enum MoveOutcome {
    /// It is done, or has failed.
    Ended,
    /// The log was truncated or the move withdrawn. If it is wanted, it must begin again.
    Abandoned,
}

impl Replica {
    /// The log, and the copy of it that a move makes.
    pub(crate) fn usage(&self, moving: Option<(DirId, Option<Copied>)>) -> Vec<LogUsage> {
        let Ok(state) = self.lock() else { return Vec::new() };
        let log = &state.log;
        let usage = |dir, size, lag| LogUsage { partition: self.partition.clone(), dir, size, lag };
        let copy = moving.filter(|(to, _)| *to != log.dir()).map(|(to, copied)| {
            let Copied { size, below } = copied.unwrap_or(Copied { size: 0, below: Offset(0) });
            usage(to, size, Some((log.end_offset() - below.max(log.start_offset())).max(0)))
        });
        [usage(log.dir(), log.size(), None)].into_iter().chain(copy).collect()
    }

    /// Moves the log, for as long as `is_wanted` says so after each step.
    pub(crate) async fn move_to(
        self: &Arc<Self>,
        to: DirId,
        throttle: &Throttle,
        is_wanted: impl Fn(Copied) -> bool,
    ) -> MoveOutcome {
        let mut job = match self.lock() {
            Ok(mut state) if state.log.dir() != to => self.host.dirs.begin_move(&mut state.log, to),
            _ => return MoveOutcome::Ended,
        };
        let outcome = loop {
            let Ok(step) = self.lock().map(|state| state.log.advance_move(&mut job)) else {
                break Ok(MoveOutcome::Ended);
            };
            if !is_wanted(Copied { size: job.size(), below: job.copied_below() }) {
                break Ok(MoveOutcome::Abandoned);
            }
            match step {
                MoveStep::Abandon => break Ok(MoveOutcome::Abandoned),
                MoveStep::Wait => tokio::time::sleep(COMPACTION_PAUSE).await,
                MoveStep::Finish => return self.conclude(self.finish_move(job).await),
                MoveStep::Copy => {
                    let copied;
                    (copied, job) = blocking(move || (job.run(), job)).await;
                    let rate = self.host.config().replica_alter_log_dirs_io_max_bytes_per_second;
                    match copied {
                        Ok(bytes) => throttle.pay(bytes, rate).await,
                        Err(error) => break Err(error.into()),
                    }
                }
            }
        };
        blocking(move || job.abandon()).await;
        self.conclude(outcome)
    }

    async fn finish_move(self: &Arc<Self>, mut job: Move) -> Result<MoveOutcome, ReplicaError> {
        // So that little is left to do under the lock. A failure shows again there.
        let _ = self.flush(Scope::Sealed).await;
        let replica = self.clone();
        blocking(move || {
            let ready = replica.lock().ok();
            let ready = ready.filter(|state| state.log.advance_move(&mut job) == MoveStep::Finish);
            let Some(mut state) = ready else {
                job.abandon();
                return Ok(MoveOutcome::Abandoned);
            };
            let moved = state.log.finish_move(job)?;
            drop(state);
            moved.run()?;
            Ok(MoveOutcome::Ended)
        })
        .await
    }

    fn conclude(&self, outcome: Result<MoveOutcome, ReplicaError>) -> MoveOutcome {
        outcome.unwrap_or_else(|error| {
            self.report("move", Err(error));
            // The move itself takes a directory offline, since it knows which of the two failed.
            self.host.dir_failed.notify_one();
            MoveOutcome::Ended
        })
    }
}
