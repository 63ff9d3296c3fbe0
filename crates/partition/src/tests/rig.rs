//! Broker 1's replica, with a log, a store and a time that exist only as numbers.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use klamm_protocol::{BrokerId, Incarnation, LeaderEpoch, Offset};

use crate::durability::{JournalMark, Syncs};
use crate::event::{Effect, Event, LogState};
use crate::follower::FollowerFetch;
use crate::leader::IsrProposal;
use crate::metadata::{AssignedReplica, PartitionMetadata};
use crate::partition::Partition;
use crate::role::Refusal;
use crate::waiters::{Until, Waiter};

pub(super) const MAX_LAG: Duration = Duration::from_secs(10);
pub(super) const FIRST_RUN: Incarnation = Incarnation(100);
pub(super) const FLUSH: Syncs = Syncs { journal: false, flush: true };
pub(super) const JOURNAL: Syncs = Syncs { journal: true, flush: false };
pub(super) const SECOND_RUN: Incarnation = Incarnation(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct WaitId(usize);

impl Waiter for WaitId {
    fn is_abandoned(&self) -> bool {
        false
    }
}

pub(super) struct Rig {
    pub(super) partition: Partition<u32, WaitId>,
    pub(super) now: Duration,
    /// What the store holds, as far as the partition has been told.
    pub(super) assignment: PartitionMetadata<u32>,
    pub(super) log: LogState,
    pub(super) proposal: Option<IsrProposal<u32>>,
    pub(super) flushes: usize,
    /// What the journal has been asked to sync, and has not answered.
    pub(super) marks: VecDeque<JournalMark>,
    pub(super) epochs_begun: Vec<LeaderEpoch>,
    answers: BTreeMap<WaitId, Result<Offset, Refusal>>,
    waits: usize,
}

pub(super) fn ids(ids: &[i32]) -> Vec<BrokerId> {
    ids.iter().copied().map(BrokerId).collect()
}

impl Rig {
    /// Brokers 1, 2 and 3 have replicas. The log ends at `end_offset`, and none of it is committed.
    pub(super) fn new(leader: i32, isr: &[i32], end_offset: i64, min_isr: usize) -> Self {
        let replica = |id| AssignedReplica { id, is_registered: true, candidate: Some(FIRST_RUN) };
        let assignment = PartitionMetadata {
            replicas: ids(&[1, 2, 3]).into_iter().map(replica).collect(),
            leader: Some(BrokerId(leader)),
            leader_epoch: LeaderEpoch(0),
            isr: ids(isr),
            version: 0,
            min_isr,
            max_lag: MAX_LAG,
            incarnation: FIRST_RUN,
        };
        let log = LogState {
            is_before_epochs: false,
            start_offset: Offset(0),
            high_watermark: Offset(0),
            end_offset: Offset(end_offset),
            recovery_point: Offset(0),
            last_epoch: None,
        };
        let mut rig = Self {
            partition: Partition::new(BrokerId(1), log),
            now: Duration::ZERO,
            assignment,
            log,
            proposal: None,
            flushes: 0,
            marks: VecDeque::new(),
            epochs_begun: Vec::new(),
            answers: BTreeMap::new(),
            waits: 0,
        };
        rig.assign();
        rig
    }

    pub(super) fn leading(isr: &[i32], end_offset: i64, min_isr: usize) -> Self {
        Self::new(1, isr, end_offset, min_isr)
    }

    pub(super) fn handle(&mut self, event: Event<u32, WaitId>) {
        self.partition.handle(event, self.now, &mut |effect| match effect {
            Effect::Answer(id, answer) => assert_eq!(self.answers.insert(id, answer), None),
            Effect::Changed(_) => {}
            Effect::BeginEpoch(epoch) => self.epochs_begun.push(epoch),
            Effect::ProposeIsr(_, proposal) => self.proposal = Some(proposal),
            Effect::Flush => self.flushes += 1,
            Effect::SyncJournal(mark) => self.marks.push_back(mark),
        });
    }

    pub(super) fn assign(&mut self) {
        self.handle(Event::Assigned(self.assignment.clone()));
    }

    pub(super) fn store_isr(&mut self, isr: &[BrokerId]) {
        self.assignment.isr = isr.to_vec();
        self.assignment.version += 1;
        self.assign();
    }

    pub(super) fn elect(&mut self, leader: i32, isr: &[i32]) {
        self.assignment.leader = Some(BrokerId(leader));
        self.assignment.leader_epoch.0 += 1;
        self.store_isr(&ids(isr));
    }

    /// `None` stands for a broker that is down.
    pub(super) fn set_broker(&mut self, id: i32, incarnation: Option<Incarnation>) {
        let replica = &mut self.assignment.replicas[id as usize - 1];
        replica.is_registered = incarnation.is_some();
        replica.candidate = incarnation;
        self.handle(Event::BrokersChanged(self.assignment.replicas.clone()));
    }

    pub(super) fn append(&mut self, records: i64) {
        self.append_needing(records, Syncs::default());
    }

    pub(super) fn append_needing(&mut self, records: i64, syncs: Syncs) {
        self.handle(Event::WriteStarted);
        self.finish_write(records, syncs);
    }

    /// A negative number of `records` is a truncation.
    pub(super) fn finish_write(&mut self, records: i64, syncs: Syncs) {
        self.log.end_offset = self.log.end_offset + records;
        self.log.recovery_point = self.log.recovery_point.min(self.log.end_offset);
        self.handle(Event::WriteFinished { log: self.log, syncs });
    }

    /// Answers the oldest request.
    pub(super) fn sync_journal(&mut self) {
        let mark = self.marks.pop_front().unwrap();
        self.handle(Event::JournalSynced(mark));
    }

    pub(super) fn finish_flush(&mut self, recovery_point: i64) {
        self.log.recovery_point = Offset(recovery_point);
        self.handle(Event::FlushFinished { recovery_point: Some(Offset(recovery_point)) });
    }

    pub(super) fn fetch(&mut self, id: i32, offset: i64) {
        self.fetch_as(id, FIRST_RUN, offset);
    }

    pub(super) fn fetch_as(&mut self, id: i32, incarnation: Incarnation, offset: i64) {
        self.handle(Event::FollowerFetched(FollowerFetch {
            id: BrokerId(id),
            incarnation: Some(incarnation),
            start_offset: Offset(0),
            end_offset: Offset(offset),
        }));
    }

    /// Checks for lag, and returns the ISR that has been proposed since the last call, if any.
    pub(super) fn proposed_isr(&mut self) -> Option<Vec<BrokerId>> {
        self.handle(Event::LagCheckDue);
        self.proposal.take().map(|proposal| proposal.isr)
    }

    pub(super) fn refuse_proposal(&mut self) {
        let role_id = self.partition.role_id();
        self.handle(Event::IsrRefused { role_id, based_on: self.assignment.version });
    }

    pub(super) fn wait(&mut self, until: Until, offset: i64) -> WaitId {
        self.waits += 1;
        let (role_id, waiter) = (self.partition.role_id(), WaitId(self.waits));
        self.handle(Event::Wait { role_id, until, offset: Offset(offset), waiter });
        waiter
    }

    pub(super) fn answer(&self, wait: WaitId) -> Option<Result<i64, Refusal>> {
        self.answers.get(&wait).map(|answer| answer.map(|offset| offset.0))
    }

    pub(super) fn high_watermark(&self) -> i64 {
        self.partition.log().high_watermark.0
    }
}
