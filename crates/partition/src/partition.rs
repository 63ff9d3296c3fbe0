//! The state machine: each event changes the state, and then the watermark and the waiters follow.

use std::mem;
use std::time::Duration;

use klamm_protocol::{BrokerId, LeaderEpoch, Offset};

use crate::durability::{Durability, Syncs};
use crate::event::{Change, Effect, Event, LogState};
use crate::follower::{Follower, FollowerFetch};
use crate::lag_clock::LagClock;
use crate::leader::Leader;
use crate::metadata::PartitionMetadata;
use crate::role::{Refusal, Role, RoleId};
use crate::waiters::{Until, Waiter, Waiters};
use crate::watermark::{high_watermark, low_watermark};

/// One broker's replica of a partition. `Version` orders the writes of the partition's state to
/// the store, and `W` is whatever the caller answers a wait through.
pub struct Partition<Version, W> {
    broker: BrokerId,
    role: Role,
    role_id: RoleId,
    leading: Leading<Version>,
    log: LogState,
    lag_clock: LagClock,
    durability: Durability,
    waiters: Waiters<W>,
}

enum Leading<Version> {
    No,
    /// Elected while a write of the last role was under way. The epoch starts where that ends.
    AfterWrite(Box<PartitionMetadata<Version>>),
    Yes(Box<Leader<Version>>),
}

/// Where a partition sends its effects.
type Effects<'a, Version, W> = &'a mut dyn FnMut(Effect<Version, W>);

impl<Version: Copy + Ord, W: Waiter> Partition<Version, W> {
    pub fn new(broker: BrokerId, log: LogState) -> Self {
        Self {
            broker,
            role: Role::Unassigned,
            role_id: RoleId::default(),
            leading: Leading::No,
            log,
            lag_clock: LagClock::default(),
            durability: Durability::new(log.end_offset),
            waiters: Waiters::new(),
        }
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn role_id(&self) -> RoleId {
        self.role_id
    }

    /// The log as the last write left it. The start offset and the high watermark may have moved on.
    pub fn log(&self) -> &LogState {
        &self.log
    }

    /// Whether the log's end may differ from what [`Self::log`] says.
    pub fn is_writing(&self) -> bool {
        self.lag_clock.is_writing()
    }

    pub fn check_role(&self, role_id: RoleId) -> Result<(), Refusal> {
        if role_id == self.role_id { Ok(()) } else { Err(Refusal::NotLeaderOrFollower) }
    }

    /// The leader's state, if this broker leads in the epoch that a request names.
    pub fn leader(&self, named: Option<LeaderEpoch>) -> Result<&Leader<Version>, Refusal> {
        self.role.check_epoch(named)?;
        match &self.leading {
            Leading::Yes(leader) => Ok(leader),
            _ => Err(Refusal::NotLeaderOrFollower),
        }
    }

    /// The epoch in which to append a batch whose writer will wait `until` so much. A batch that
    /// has to be committed is refused below min ISR, where it could not be.
    pub fn check_append(&self, until: Until) -> Result<LeaderEpoch, Refusal> {
        let (epoch, has_min_isr) = match &self.leading {
            Leading::No => return Err(Refusal::NotLeaderOrFollower),
            Leading::AfterWrite(next) => (next.leader_epoch, next.isr.len() >= next.min_isr),
            Leading::Yes(leader) => (leader.epoch(), leader.has_min_isr()),
        };
        if until == Until::Committed && !has_min_isr {
            return Err(Refusal::NotEnoughReplicas);
        }
        Ok(epoch)
    }

    /// The offset up to which a wait would be over at once.
    pub fn reached(&self, until: Until) -> Option<Offset> {
        match until {
            Until::Durable => Some(self.durability.durable_offset()),
            Until::Committed => Some(self.log.high_watermark),
            Until::Deleted => low_watermark(self.leader(None).ok()?, self.log.start_offset),
        }
    }

    /// `real_time` counts from any moment that stays the same.
    pub fn handle(
        &mut self,
        event: Event<Version, W>,
        real_time: Duration,
        effects: Effects<'_, Version, W>,
    ) {
        let now = self.lag_clock.read(real_time);
        match event {
            Event::Assigned(assignment) => self.assign(assignment, now, effects),
            Event::Unassigned => self.change_role(Role::Unassigned, effects),
            Event::BrokersChanged(replicas) => {
                match &mut self.leading {
                    Leading::No => {}
                    Leading::AfterWrite(assignment) => assignment.replicas = replicas,
                    Leading::Yes(leader) => leader.set_replicas(&replicas, now),
                }
                self.review_isr(now, effects);
            }
            Event::FollowerFetched(fetch) => self.on_follower_fetch(fetch, now, effects),
            Event::LagCheckDue => self.review_isr(now, effects),
            Event::IsrRefused { role_id, based_on } => {
                if role_id == self.role_id
                    && let Leading::Yes(leader) = &mut self.leading
                {
                    leader.on_refusal(based_on);
                    self.review_isr(now, effects);
                }
            }
            Event::LeaderReported { start_offset, high_watermark } => {
                let held = self.durability.durable_offset();
                self.advance_high_watermark(high_watermark.min(held), effects);
                self.advance_start_offset(start_offset, effects);
            }
            Event::RecordsDeleted { before } => self.advance_start_offset(before, effects),
            Event::WriteStarted => self.lag_clock.write_started(real_time),
            Event::WriteFinished { log, syncs } => {
                self.lag_clock.write_finished(real_time);
                self.on_write(log, syncs, now, effects);
            }
            Event::FlushFinished { recovery_point } => self.on_flush(recovery_point, effects),
            Event::JournalSynced(mark) => {
                self.durability.on_journal_synced(mark);
                self.update_durability(effects);
            }
            Event::JournalFailed => self.fail_waiters_for_sync(effects),
            Event::Wait { role_id, until, offset, waiter } => match self.check_role(role_id) {
                Ok(()) => self.waiters.add(until, offset, waiter),
                Err(refusal) => effects(Effect::Answer(waiter, Err(refusal))),
            },
        }
        if let Leading::Yes(leader) = &self.leading
            && let Some(offset) = high_watermark(leader, self.durability.durable_offset())
        {
            self.advance_high_watermark(offset, effects);
        }
        self.answer_waiters(effects);
    }

    fn assign(
        &mut self,
        assignment: PartitionMetadata<Version>,
        now: Duration,
        effects: Effects<'_, Version, W>,
    ) {
        let role = match assignment.leader {
            Some(leader) if leader == self.broker => Role::Leader(assignment.leader_epoch),
            Some(leader) => Role::Follower(leader, assignment.leader_epoch),
            None => Role::Leaderless(assignment.leader_epoch),
        };
        self.change_role(role, effects);
        match &mut self.leading {
            Leading::Yes(leader) => leader.update(assignment, now),
            _ if !role.is_leader() => {}
            _ if self.lag_clock.is_writing() => {
                self.leading = Leading::AfterWrite(Box::new(assignment))
            }
            _ => self.begin_epoch(assignment, now, effects),
        }
        self.review_isr(now, effects);
    }

    /// Does nothing if `role` is the present one, so a leader that stays keeps its waiters.
    fn change_role(&mut self, role: Role, effects: Effects<'_, Version, W>) {
        if role == self.role {
            return;
        }
        self.role = role;
        self.role_id = self.role_id.next();
        self.leading = Leading::No;
        for until in Until::ALL {
            self.fail_waiters(until, Refusal::NotLeaderOrFollower, effects);
        }
        effects(Effect::Changed(Change::Other));
    }

    fn begin_epoch(
        &mut self,
        assignment: PartitionMetadata<Version>,
        now: Duration,
        effects: Effects<'_, Version, W>,
    ) {
        effects(Effect::BeginEpoch(assignment.leader_epoch));
        let leader = Leader::new(self.broker, assignment, self.log.end_offset, now);
        self.leading = Leading::Yes(Box::new(leader));
    }

    fn review_isr(&mut self, now: Duration, effects: Effects<'_, Version, W>) {
        let LogState { high_watermark, end_offset, .. } = self.log;
        if let Leading::Yes(leader) = &mut self.leading
            && let Some(proposal) = leader.review_isr(high_watermark, end_offset, now)
        {
            effects(Effect::ProposeIsr(self.role_id, proposal));
        }
    }

    fn on_follower_fetch(
        &mut self,
        fetch: FollowerFetch,
        now: Duration,
        effects: Effects<'_, Version, W>,
    ) {
        let Leading::Yes(leader) = &mut self.leading else { return };
        let known_end = leader.follower(fetch.id).and_then(Follower::end_offset);
        leader.on_fetch(fetch, self.log.end_offset, now);
        if leader.follower(fetch.id).and_then(Follower::end_offset) < known_end {
            // This may be a late fetch from an abandoned connection. The follower's present fetch
            // session has to report again, which it would not do for an idle partition.
            effects(Effect::Changed(Change::Other));
        }
        if !leader.is_in_sync(fetch.id) {
            self.review_isr(now, effects);
        }
    }

    fn on_write(
        &mut self,
        written: LogState,
        syncs: Syncs,
        now: Duration,
        effects: Effects<'_, Version, W>,
    ) {
        let old = self.log;
        // The two may have moved during the write. Only a truncation takes them back.
        let start_offset = old.start_offset.max(written.start_offset).min(written.end_offset);
        let high_watermark =
            old.high_watermark.max(written.high_watermark).clamp(start_offset, written.end_offset);
        self.log = LogState { start_offset, high_watermark, ..written };
        if start_offset != old.start_offset || written.end_offset < old.end_offset {
            effects(Effect::Changed(Change::Other));
        } else if written.end_offset > old.end_offset {
            effects(Effect::Changed(Change::Appended));
        }
        if written.end_offset < old.end_offset {
            self.durability.on_truncation(written.end_offset);
        }
        if let Some(mark) = self.durability.on_write(written.end_offset, syncs) {
            effects(Effect::SyncJournal(mark));
        }
        self.update_durability(effects);
        match mem::replace(&mut self.leading, Leading::No) {
            Leading::No => {}
            Leading::AfterWrite(assignment) => self.begin_epoch(*assignment, now, effects),
            Leading::Yes(mut leader) => {
                if written.end_offset > old.end_offset {
                    leader.on_append(old.end_offset, now);
                }
                self.leading = Leading::Yes(leader);
            }
        }
    }

    fn on_flush(&mut self, recovery_point: Option<Offset>, effects: Effects<'_, Version, W>) {
        self.durability.on_flush_finished();
        match recovery_point {
            Some(offset) => self.log.recovery_point = offset,
            None => self.fail_waiters_for_sync(effects),
        }
        self.update_durability(effects);
    }

    fn fail_waiters_for_sync(&mut self, effects: Effects<'_, Version, W>) {
        self.fail_waiters(Until::Durable, Refusal::SyncFailed, effects);
        self.fail_waiters(Until::Committed, Refusal::SyncFailed, effects);
    }

    fn update_durability(&mut self, effects: Effects<'_, Version, W>) {
        if self.durability.update(self.log.recovery_point, self.log.end_offset) {
            effects(Effect::Flush);
        }
    }

    fn advance_high_watermark(&mut self, offset: Offset, effects: Effects<'_, Version, W>) {
        if offset > self.log.high_watermark {
            self.log.high_watermark = offset;
            effects(Effect::Changed(Change::Committed));
        }
    }

    /// Only committed records are deleted.
    fn advance_start_offset(&mut self, offset: Offset, effects: Effects<'_, Version, W>) {
        let offset = offset.min(self.log.high_watermark);
        if offset > self.log.start_offset {
            self.log.start_offset = offset;
            effects(Effect::Changed(Change::Other));
        }
    }

    fn answer_waiters(&mut self, effects: Effects<'_, Version, W>) {
        for until in Until::ALL {
            if self.waiters.has_any(until)
                && let Some(reached) = self.reached(until)
            {
                for waiter in self.waiters.take_reached(until, reached) {
                    effects(Effect::Answer(waiter, Ok(reached)));
                }
            }
        }
        if self.check_append(Until::Committed) == Err(Refusal::NotEnoughReplicas) {
            self.fail_waiters(Until::Committed, Refusal::NotEnoughReplicasAfterAppend, effects);
        }
    }

    fn fail_waiters(&mut self, until: Until, refusal: Refusal, effects: Effects<'_, Version, W>) {
        for waiter in self.waiters.take_all(until) {
            effects(Effect::Answer(waiter, Err(refusal)));
        }
    }
}
