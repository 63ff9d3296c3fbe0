//! Reads a replica for one fetch.

use std::sync::Arc;

use klamm_blocking::blocking;
use klamm_config::ReplicaSelector;
use klamm_log::{AbortedTransactions, FileRange, LogError, PendingRead, ReadLimit};
use klamm_protocol::{BrokerId, Incarnation, Offset};
use tokio::time::Instant;

use super::{Replica, Role, State};
use crate::leader::FollowerFetch;
use crate::{Bounds, Content, Fetched, Isolation, Position, Reader, Records, ReplicaError};

/// What is decided under the lock.
enum Plan {
    Answer(Content),
    /// With the aborted transactions, for a reader that skips them.
    Read(PendingRead, Option<AbortedTransactions>),
}

impl Replica {
    pub(crate) async fn read(
        self: &Arc<Self>,
        reader: &Reader,
        position: &Position,
        limit: ReadLimit,
    ) -> Result<Fetched, ReplicaError> {
        let (bounds, plan, is_throttled) = {
            let mut state = self.lock()?;
            let plan = self.plan_read(&mut state, reader, position, limit)?;
            (state.bounds(), plan, self.is_throttled(&state, reader))
        };
        let content = match plan {
            Plan::Answer(content) => content,
            Plan::Read(pending, aborted) => {
                let range = self.locate(pending).await?;
                if is_throttled {
                    let rate = self.host.config().leader_replication_throttled_rate;
                    self.host.leader_throttle.record(range.len(), rate, Instant::now());
                }
                let aborted = aborted.map(|all| all.within(position.offset..range.upper_bound()));
                let aborted = aborted.unwrap_or_default();
                if range.is_empty() {
                    Content::Deferred
                } else {
                    Content::Records { records: Records::InFile(range), aborted }
                }
            }
        };
        Ok(Fetched { bounds, content })
    }

    pub(crate) fn bounds_as_leader(&self) -> Result<Bounds, ReplicaError> {
        let mut state = self.lock()?;
        state.leading(None)?;
        Ok(state.bounds())
    }

    pub(super) async fn locate(&self, pending: PendingRead) -> Result<FileRange, ReplicaError> {
        let located = match pending.try_cached() {
            Some(located) => located,
            None => blocking(move || pending.run()).await,
        };
        located.map_err(|error| self.job_failed(error))
    }

    /// What a failure to read a range of this replica means.
    pub(crate) fn read_failed(&self, range: &FileRange, cause: std::io::Error) -> ReplicaError {
        match self.dir().filter(|_| range.is_intact()) {
            Some(dir) => {
                let path = self.host.dirs.path(dir).join(self.partition.to_string());
                self.host.on_log_error(dir, LogError::Io { action: "read", path, cause })
            }
            None => ReplicaError::NotLeaderOrFollower,
        }
    }

    fn plan_read(
        self: &Arc<Self>,
        state: &mut State,
        reader: &Reader,
        position: &Position,
        limit: ReadLimit,
    ) -> Result<Plan, ReplicaError> {
        state.check_reader(reader, position)?;
        // Before any progress is noted: the offset of a log that diverges is not an offset of ours.
        if let Some(diverged) = state.check_position(position)? {
            return Ok(Plan::Answer(diverged));
        }
        let upto = match *reader {
            Reader::Follower { id, incarnation } => {
                state.check_comparable(id, incarnation, position)?;
                let (start_offset, end_offset) = (position.start_offset, position.offset);
                self.on_follower_fetch(
                    state,
                    &FollowerFetch { id, incarnation, start_offset, end_offset },
                );
                state.log.end_offset()
            }
            Reader::Consumer { isolation, ref rack } => {
                if let Some(nearer) = self.nearer_replica(state, rack.as_deref(), position.offset) {
                    return Ok(Plan::Answer(Content::ReadFrom(nearer)));
                }
                state.bounds().limit(isolation)
            }
        };
        if position.offset >= upto {
            return Ok(Plan::Answer(Content::CaughtUp));
        }
        if self.is_held_back(state, reader) {
            return Ok(Plan::Answer(Content::Deferred));
        }
        let read = state.log.read(position.offset, upto, limit);
        let skips_aborted =
            matches!(reader, Reader::Consumer { isolation: Isolation::ReadCommitted, .. });
        let aborted = skips_aborted.then(|| state.log.aborted_transactions());
        Ok(Plan::Read(self.checked(state.log.dir(), read)?, aborted))
    }

    fn is_throttled(&self, state: &State, reader: &Reader) -> bool {
        let throttled = &state.log.config().leader_replication_throttled_replicas;
        matches!(reader, Reader::Follower { .. })
            && throttled.contains(self.partition.partition, self.host.id)
    }

    fn is_held_back(&self, state: &State, reader: &Reader) -> bool {
        let (Role::Leader(leading), Reader::Follower { id, .. }) = (&state.role, reader) else {
            return false;
        };
        self.is_throttled(state, reader)
            && !leading.leader.is_in_sync(*id)
            && self.host.leader_throttle.holds_until(Instant::now()).is_some()
    }

    /// An in-sync follower in the consumer's rack that has `offset`, if the leader is elsewhere.
    fn nearer_replica(
        &self,
        state: &State,
        rack: Option<&str>,
        offset: Offset,
    ) -> Option<BrokerId> {
        let Role::Leader(leading) = &state.role else { return None };
        let rack = rack.filter(|rack| !rack.is_empty())?;
        let config = self.host.config();
        if config.replica_selector_class != ReplicaSelector::RackAware
            || config.broker_rack.as_deref() == Some(rack)
        {
            return None;
        }
        let image = self.host.cluster.image();
        let in_rack = |id| image.broker(id).is_some_and(|it| it.rack.as_deref() == Some(rack));
        let leader = &leading.leader;
        let candidates =
            leader.followers().iter().filter(|it| leader.is_in_sync(it.id) && in_rack(it.id));
        let candidates = candidates
            .filter(|it| it.start_offset() <= Some(offset) && Some(offset) <= it.end_offset());
        candidates.max_by_key(|follower| follower.end_offset()).map(|follower| follower.id)
    }
}

impl State {
    pub(super) fn bounds(&self) -> Bounds {
        Bounds {
            start_offset: self.log.start_offset(),
            last_stable_offset: self.log.last_stable_offset(),
            high_watermark: self.log.high_watermark(),
        }
    }

    fn check_reader(&mut self, reader: &Reader, position: &Position) -> Result<(), ReplicaError> {
        match reader {
            Reader::Consumer { rack: Some(_), .. } => self.check_epoch(position.leader_epoch),
            Reader::Consumer { rack: None, .. } => self.leading(position.leader_epoch).map(drop),
            Reader::Follower { id, .. } => {
                let (_, leading) = self.leading(position.leader_epoch)?;
                match (leading.leader.follower(*id), position.leader_epoch) {
                    (Some(_), _) => Ok(()),
                    // It has seen a reassignment that we have not.
                    (None, Some(_)) => Err(ReplicaError::UnknownLeaderEpoch),
                    (None, None) => Err(ReplicaError::NotLeaderOrFollower),
                }
            }
        }
    }

    /// A follower whose log ends where ours starts, in an epoch that we have forgotten, may hold
    /// records that were never committed. Unless it has been checked before, it must start again.
    fn check_comparable(
        &mut self,
        id: BrokerId,
        incarnation: Option<Incarnation>,
        position: &Position,
    ) -> Result<(), ReplicaError> {
        let (log, leading) = self.leading(None)?;
        let start = log.start_offset();
        let is_forgotten = |epoch| position.offset == start && log.epoch_at(start) > Some(epoch);
        let known = leading.leader.follower(id).zip(incarnation);
        if position.last_fetched_epoch.is_some_and(is_forgotten)
            && !known.is_some_and(|(follower, incarnation)| follower.fetched_as(incarnation))
        {
            return Err(ReplicaError::OffsetOutOfRange(self.bounds()));
        }
        Ok(())
    }

    /// Says where the reader's log parts from ours, if it does (KIP-595).
    fn check_position(&self, position: &Position) -> Result<Option<Content>, ReplicaError> {
        let out_of_range = || ReplicaError::OffsetOutOfRange(self.bounds());
        if position.offset < self.log.start_offset() {
            return Err(out_of_range());
        }
        if let Some(fetched) = position.last_fetched_epoch {
            let (epoch, end_offset) =
                self.log.end_offset_for_epoch(fetched).ok_or_else(out_of_range)?;
            if epoch < fetched || end_offset < position.offset {
                return Ok(Some(Content::Diverged { epoch, end_offset }));
            }
        }
        if position.offset > self.log.end_offset() { Err(out_of_range()) } else { Ok(None) }
    }
}
