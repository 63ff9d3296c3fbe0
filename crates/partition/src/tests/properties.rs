//! A leader among followers, a disk and a store that each take their own time.

use std::collections::VecDeque;

use klamm_protocol::{BrokerId, Incarnation};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::rig::{FIRST_RUN, MAX_LAG, Rig, WaitId, ids};
use crate::durability::Syncs;
use crate::event::Event;
use crate::waiters::Until;

#[derive(Clone, Copy, Debug)]
enum Step {
    StartWrite,
    FinishWrite {
        records: i64,
        syncs: Syncs,
    },
    FinishFlush,
    SyncJournal,
    Fetch {
        follower: usize,
        records: i64,
    },
    /// The follower loses its log, and the controller takes it out of the ISR in the same epoch.
    Restart {
        follower: usize,
    },
    Time {
        thirds_of_max_lag: u32,
    },
    /// The store takes or refuses the leader's proposal.
    Decide {
        accepts: bool,
    },
    /// The leader learns what the store holds.
    Learn,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => Just(Step::StartWrite),
        3 => (0..4i64, any::<[bool; 2]>()).prop_map(|(records, [journal, flush])| {
            Step::FinishWrite { records, syncs: Syncs { journal, flush } }
        }),
        3 => Just(Step::FinishFlush),
        3 => Just(Step::SyncJournal),
        8 => (0..2usize, 0..8i64).prop_map(|(follower, records)| Step::Fetch { follower, records }),
        1 => (0..2usize).prop_map(|follower| Step::Restart { follower }),
        1 => (0..4u32).prop_map(|thirds_of_max_lag| Step::Time { thirds_of_max_lag }),
        3 => prop::bool::weighted(0.8).prop_map(|accepts| Step::Decide { accepts }),
        3 => Just(Step::Learn),
    ]
}

struct World {
    rig: Rig,
    /// The log end offset and the incarnation of brokers 2 and 3.
    followers: [(i64, Incarnation); 2],
    stored_isr: Vec<BrokerId>,
    stored_version: u32,
    flushes_finished: usize,
    /// The ends of the writes that the journal has yet to sync.
    journaling: VecDeque<i64>,
    /// Each write's end offset, the syncs that its records need, and its wait for the watermark.
    writes: Vec<(i64, Syncs, WaitId)>,
}

impl World {
    fn new(min_isr: usize) -> Self {
        Self {
            rig: Rig::leading(&[1, 2, 3], 0, min_isr),
            followers: [(0, FIRST_RUN); 2],
            stored_isr: ids(&[1, 2, 3]),
            stored_version: 0,
            flushes_finished: 0,
            journaling: VecDeque::new(),
            writes: Vec::new(),
        }
    }

    fn take(&mut self, step: Step) {
        let rig = &mut self.rig;
        match step {
            Step::StartWrite if !rig.partition.is_writing() => rig.handle(Event::WriteStarted),
            Step::FinishWrite { records, syncs } if rig.partition.is_writing() => {
                let syncs = if records > 0 { syncs } else { Syncs::default() };
                rig.finish_write(records, syncs);
                let end = rig.log.end_offset.0;
                self.journaling.extend(syncs.journal.then_some(end));
                self.writes.push((end, syncs, rig.wait(Until::Committed, end)));
            }
            Step::SyncJournal if self.journaling.pop_front().is_some() => rig.sync_journal(),
            Step::FinishFlush if rig.flushes > self.flushes_finished => {
                self.flushes_finished += 1;
                rig.finish_flush(rig.log.end_offset.0);
            }
            Step::StartWrite | Step::FinishWrite { .. } | Step::FinishFlush | Step::SyncJournal => {
            }
            Step::Fetch { follower, records } => {
                let (end, incarnation) = &mut self.followers[follower];
                *end = (*end + records).min(rig.log.end_offset.0);
                rig.fetch_as(follower as i32 + 2, *incarnation, *end);
            }
            Step::Restart { follower } => {
                self.followers[follower] = (0, Incarnation(self.followers[follower].1.0 + 1));
                if self.stored_isr.contains(&BrokerId(follower as i32 + 2)) {
                    self.stored_isr.retain(|id| id.0 != follower as i32 + 2);
                    self.stored_version += 1;
                }
            }
            Step::Time { thirds_of_max_lag } => {
                rig.now += MAX_LAG * thirds_of_max_lag / 3;
                rig.handle(Event::LagCheckDue);
            }
            Step::Decide { accepts } => self.decide(accepts),
            Step::Learn => {
                for (index, (_, incarnation)) in self.followers.iter().enumerate() {
                    rig.assignment.replicas[index + 1].candidate = Some(*incarnation);
                }
                rig.assignment.isr.clone_from(&self.stored_isr);
                rig.assignment.version = self.stored_version;
                rig.assign();
            }
        }
    }

    /// The store checks the state's version, and the incarnation of each follower that joins.
    fn decide(&mut self, accepts: bool) {
        let Some(proposal) = self.rig.proposal.take() else { return };
        if proposal.based_on != self.stored_version {
            return;
        }
        let is_current = |&(id, incarnation): &(BrokerId, Incarnation)| {
            self.followers[id.0 as usize - 2].1 == incarnation
        };
        if accepts && proposal.joining.iter().all(is_current) {
            self.stored_isr = proposal.isr;
            self.stored_version += 1;
        } else {
            self.rig.refuse_proposal();
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_acknowledged_is_synced_if_it_must_be_and_on_every_replica_in_the_stored_isr(
        steps in prop::collection::vec(step(), 1..300),
        min_isr in 1..=3usize,
    ) {
        let mut world = World::new(min_isr);
        let mut committed = 0;
        for step in steps {
            world.take(step);
            prop_assert!(world.rig.high_watermark() >= committed);
            committed = world.rig.high_watermark();
            for id in &world.stored_isr[1..] {
                prop_assert!(world.followers[id.0 as usize - 2].0 >= committed);
            }
            for &(end, syncs, wait) in &world.writes {
                match world.rig.answer(wait) {
                    Some(Ok(_)) => {
                        prop_assert!(end <= committed);
                        let is_flushed = end <= world.rig.log.recovery_point.0;
                        prop_assert!(is_flushed || !syncs.flush && !world.journaling.contains(&end));
                    }
                    Some(Err(_)) => prop_assert!(min_isr > 1),
                    None => prop_assert!(end > committed),
                }
            }
        }
    }
}
