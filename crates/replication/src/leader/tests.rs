use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const MAX_LAG: Duration = Duration::from_secs(10);
const REPLICAS: [BrokerId; 3] = [BrokerId(1), BrokerId(2), BrokerId(3)];
const FIRST_RUN: Incarnation = Incarnation(100);

fn ids(ids: &[i32]) -> Vec<BrokerId> {
    ids.iter().copied().map(BrokerId).collect()
}

/// Broker 1 as a leader, with the log and the clock that its replica would have.
struct Scene {
    leader: Leader,
    moment: Moment,
    min_isr: usize,
    writes: i32,
}

impl Scene {
    fn new(isr: &[i32], end_offset: i64, min_isr: usize) -> Self {
        let (now, end_offset) = (Instant::now(), Offset(end_offset));
        let state = PartitionState::example(&ids(isr), 0);
        let leader = Leader::new(BrokerId(1), &REPLICAS, &state, end_offset, now);
        let moment = Moment { now, end_offset, high_watermark: Offset(0), max_lag: MAX_LAG };
        Self { leader, moment, min_isr, writes: 0 }
    }

    fn append(&mut self, records: i64) {
        let now = self.moment.now;
        self.leader.before_append(self.moment.end_offset, || now);
        self.moment.end_offset = self.moment.end_offset + records;
    }

    fn fetch(&mut self, id: i32, offset: i64) {
        self.fetch_as(id, FIRST_RUN, offset);
    }

    fn fetch_as(&mut self, id: i32, incarnation: Incarnation, offset: i64) {
        let fetch = FollowerFetch {
            id: BrokerId(id),
            incarnation: Some(incarnation),
            start_offset: Offset(0),
            end_offset: Offset(offset),
        };
        self.leader.on_fetch(&fetch, self.moment.end_offset, self.moment.now);
    }

    fn propose(&mut self) -> Option<Vec<BrokerId>> {
        self.leader.review_isr(self.moment, |_| Some(FIRST_RUN)).map(|proposal| proposal.isr)
    }

    fn store(&mut self, isr: &[BrokerId]) {
        self.writes += 1;
        self.leader.observe(&REPLICAS, &PartitionState::example(isr, self.writes), self.moment.now);
    }

    fn high_watermark(&mut self) -> i64 {
        let reached = self.leader.high_watermark(self.moment.end_offset, self.min_isr);
        self.moment.high_watermark = self.moment.high_watermark.max(reached.unwrap_or(Offset(0)));
        self.moment.high_watermark.0
    }
}

#[test]
fn the_watermark_is_the_lowest_end_in_the_isr_once_each_is_known() {
    let mut scene = Scene::new(&[1, 2, 3], 10, 1);
    scene.fetch(2, 10);
    assert_eq!(scene.high_watermark(), 0);
    scene.fetch(3, 7);
    assert_eq!(scene.high_watermark(), 7);
}

#[test]
fn the_watermark_stops_below_min_isr() {
    assert_eq!(Scene::new(&[1], 10, 1).high_watermark(), 10);
    assert_eq!(Scene::new(&[1], 10, 2).high_watermark(), 0);
}

#[test]
fn an_idle_follower_lags_only_from_the_next_append() {
    let mut scene = Scene::new(&[1, 2], 10, 1);
    scene.fetch(2, 10);
    scene.moment.now += MAX_LAG * 5;
    assert_eq!(scene.propose(), None);
    scene.append(1);
    scene.moment.now += MAX_LAG;
    assert_eq!(scene.propose(), None);
    scene.moment.now += MAX_LAG;
    assert_eq!(scene.propose(), Some(ids(&[1])));
}

#[test]
fn a_follower_that_is_always_one_fetch_behind_stays_in_sync() {
    let mut scene = Scene::new(&[1, 2], 0, 1);
    for offset in 0..20 {
        scene.append(1);
        scene.fetch(2, offset);
        scene.moment.now += MAX_LAG / 4;
        assert_eq!(scene.propose(), None);
    }
}

#[test]
fn the_watermark_waits_for_a_follower_until_its_removal_is_stored() {
    let mut scene = Scene::new(&[1, 2], 10, 1);
    scene.fetch(2, 4);
    scene.moment.now += MAX_LAG * 2;
    assert_eq!(scene.propose(), Some(ids(&[1])));
    assert_eq!(scene.high_watermark(), 4);
    scene.store(&ids(&[1]));
    assert_eq!(scene.high_watermark(), 10);
}

#[test]
fn the_watermark_waits_for_a_follower_from_the_moment_it_is_proposed() {
    let mut scene = Scene::new(&[1], 10, 1);
    scene.fetch(2, 10);
    assert_eq!(scene.propose(), Some(ids(&[1, 2])));
    scene.append(5);
    scene.moment.now += MAX_LAG * 2;
    assert_eq!(scene.propose(), None, "one change at a time");
    assert_eq!(scene.high_watermark(), 10);
    scene.leader.on_refusal(PartitionState::example(&[], 0).version);
    assert_eq!(scene.high_watermark(), 15);
}

#[test]
fn joining_needs_the_start_of_the_epoch_as_well_as_the_watermark() {
    let mut scene = Scene::new(&[1, 2, 3], 10, 1);
    scene.store(&ids(&[1, 2]));
    scene.fetch(3, 9);
    assert_eq!((scene.high_watermark(), scene.propose()), (0, None));
    scene.fetch(3, 10);
    assert_eq!(scene.propose(), Some(ids(&[1, 2, 3])));
}

#[test]
fn a_follower_joins_a_lone_leader_under_steady_writes() {
    let mut scene = Scene::new(&[1], 0, 1);
    let joined = (0..10).any(|offset| {
        scene.append(1);
        scene.high_watermark();
        scene.fetch(2, offset);
        scene.propose().is_some()
    });
    assert!(joined);
}

#[test]
fn only_the_incarnation_that_caught_up_is_admitted() {
    let (mut scene, second_run) = (Scene::new(&[1], 10, 1), Incarnation(200));
    scene.fetch(2, 10);
    assert_eq!(scene.leader.review_isr(scene.moment, |_| Some(second_run)), None);
    scene.fetch_as(2, second_run, 0);
    scene.fetch(2, 10);
    assert_eq!(scene.leader.review_isr(scene.moment, |_| Some(second_run)), None);
    scene.fetch_as(2, second_run, 10);
    let proposal = scene.leader.review_isr(scene.moment, |_| Some(second_run)).unwrap();
    assert_eq!(proposal.admitted, [(BrokerId(2), second_run)]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// A proposal may take effect in the store long before the leader hears that it has.
    #[test]
    fn every_replica_in_the_stored_isr_has_all_that_is_committed(
        steps in prop::collection::vec((0..7u8, 0..2usize, 0..4i64), 1..200),
        min_isr in 1..=3usize,
    ) {
        let mut scene = Scene::new(&[1, 2, 3], 0, min_isr);
        let (mut ends, mut stored, mut in_flight) = ([0; 2], REPLICAS.to_vec(), None);
        let mut is_unseen = false;
        for (step, follower, amount) in steps {
            match step {
                0 => scene.append(amount),
                1 | 2 => {
                    ends[follower] = (ends[follower] + amount).min(scene.moment.end_offset.0);
                    scene.fetch(follower as i32 + 2, ends[follower]);
                }
                3 => scene.moment.now += MAX_LAG * amount as u32 / 3,
                4 => if let Some(isr) = in_flight.take() {
                    (stored, is_unseen) = (isr, true);
                },
                5 => if std::mem::take(&mut is_unseen) {
                    scene.store(&stored);
                },
                _ => if in_flight.take().is_some() {
                    scene.leader.on_refusal(PartitionState::example(&[], scene.writes).version);
                },
            }
            in_flight = scene.propose().or(in_flight);
            let committed = scene.high_watermark();
            for id in &stored[1..] {
                prop_assert!(ends[id.0 as usize - 2] >= committed);
            }
        }
    }
}
