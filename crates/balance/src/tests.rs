use std::collections::BTreeSet;

use klamm_protocol::BrokerId;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Broker, Goal, Move, Obstacle, Partition, Role, Tolerance, plan};

const EVEN: Goal = Goal::Even(Tolerance { percent_of_mean: 5, bytes: 0 });
const VAST: i64 = 1 << 50;

#[derive(Clone, Debug)]
struct Cluster {
    brokers: Vec<Broker>,
    partitions: Vec<Partition>,
}

impl Cluster {
    /// A broker for each letter, which is its rack. A dash has none.
    fn new(racks: &str) -> Self {
        let broker = |(id, rack): (i32, char)| Broker {
            id: BrokerId(id),
            rack: (rack != '-').then(|| rack.to_string()),
            role: Role::Open,
            room: VAST,
            largest_replica: None,
        };
        Self { brokers: (0..).zip(racks.chars()).map(broker).collect(), partitions: Vec::new() }
    }

    /// Adds partitions that go round the first `brokers`.
    fn with(mut self, count: usize, factor: usize, brokers: usize, bytes: u64) -> Self {
        for first in 0..count {
            let replicas = (0..factor).map(|nth| BrokerId(((first + nth) % brokers) as i32));
            self.partitions.push(Partition {
                replicas: replicas.collect(),
                bytes,
                is_pinned: false,
            });
        }
        self
    }

    fn leaving(mut self, broker: usize) -> Self {
        self.brokers[broker].role = Role::Leaving;
        self
    }

    fn plan(&self, goal: &Goal) -> Result<Vec<Move>, Obstacle> {
        plan(&self.brokers, &self.partitions, goal).map_err(|refusal| refusal.obstacle)
    }

    fn after(&self, moves: &[Move]) -> Self {
        let mut after = self.clone();
        for Move { partition, replicas } in moves {
            after.partitions[*partition].replicas = replicas.clone();
        }
        let (old, new) = (self.totals(|it| it.bytes), after.totals(|it| it.bytes));
        for (place, broker) in after.brokers.iter_mut().enumerate() {
            broker.room += old[place] as i64 - new[place] as i64;
        }
        after
    }

    fn totals(&self, weight: impl Fn(&Partition) -> u64) -> Vec<u64> {
        let held = |id| self.partitions.iter().filter(move |it| it.replicas.contains(&id));
        self.brokers.iter().map(|broker| held(broker.id).map(&weight).sum()).collect()
    }

    fn leaders(&self) -> Vec<usize> {
        let led = |id| self.partitions.iter().filter(|it| it.replicas[0] == id).count();
        self.brokers.iter().map(|broker| led(broker.id)).collect()
    }

    fn racks(&self, replicas: &[BrokerId]) -> usize {
        let racks = replicas.iter().filter_map(|id| self.brokers[id.0 as usize].rack.as_ref());
        BTreeSet::from_iter(racks).len()
    }

    fn copies(&self, moves: &[Move]) -> usize {
        let new = |it: &Move| {
            let old = &self.partitions[it.partition].replicas;
            it.replicas.iter().filter(|id| !old.contains(id)).count()
        };
        moves.iter().map(new).sum()
    }
}

#[test]
fn new_brokers_get_their_share_and_nothing_else_is_copied() {
    let cluster = Cluster::new("-----").with(60, 3, 3, 1000);

    let moves = cluster.plan(&EVEN).unwrap();

    assert_eq!(cluster.copies(&moves), 72);
    assert_eq!(cluster.after(&moves).totals(|_| 1), [36; 5]);
    assert_eq!(cluster.after(&moves).leaders(), [12; 5]);
}

#[test]
fn large_replicas_are_swapped_for_small_ones() {
    let mut cluster = Cluster::new("--").with(20, 1, 2, 10);
    cluster.partitions.iter_mut().step_by(2).for_each(|partition| partition.bytes = 1000);

    let moves = cluster.plan(&EVEN).unwrap();

    assert_eq!(moves.len(), 10);
    assert_eq!(cluster.after(&moves).totals(|it| it.bytes), [5050, 5050]);
}

#[test]
fn a_new_broker_shares_only_with_its_own_rack_if_each_partition_is_on_every_rack() {
    let cluster = Cluster::new("abca").with(30, 3, 3, 1);

    let after = cluster.after(&cluster.plan(&EVEN).unwrap());

    assert_eq!(after.totals(|_| 1), [15, 30, 30, 15]);
}

#[test]
fn a_drain_moves_only_the_leaving_brokers_replicas() {
    let cluster = Cluster::new("----").with(12, 2, 4, 5).leaving(3);

    let moves = cluster.plan(&Goal::Drain).unwrap();

    assert_eq!(cluster.copies(&moves), 6);
    assert_eq!(cluster.after(&moves).totals(|_| 1), [8, 8, 8, 0]);
}

#[test]
fn a_drain_that_cannot_be_done_is_refused_with_its_obstacle() {
    let drain = |cluster: Cluster| cluster.leaving(0).plan(&Goal::Drain);
    let (mut full, mut pinned) =
        (Cluster::new("--").with(3, 1, 1, 5), Cluster::new("--").with(1, 1, 1, 5));
    full.brokers[1].room = 14;
    pinned.partitions[0].is_pinned = true;

    assert_eq!(drain(Cluster::new("---").with(1, 3, 3, 5)), Err(Obstacle::TooFewBrokers));
    assert_eq!(drain(Cluster::new("abb").with(1, 2, 2, 5)), Err(Obstacle::TooFewRacks));
    assert_eq!(drain(full.clone()), Err(Obstacle::NoRoom));
    (full.brokers[1].room, full.brokers[1].largest_replica) = (VAST, Some(4));
    assert_eq!(drain(full), Err(Obstacle::NoRoom));
    assert_eq!(drain(pinned), Err(Obstacle::Pinned));
}

#[test]
fn another_factor_spans_the_most_racks_and_keeps_the_leaders() {
    let cluster = Cluster::new("aabc").with(4, 2, 4, 5);
    let with_factor = |cluster: &Cluster, factor| {
        cluster.after(&cluster.plan(&Goal::Factor { partitions: 0..4, factor }).unwrap())
    };

    let lowered = with_factor(&with_factor(&cluster, 4), 3);

    assert!(
        lowered
            .partitions
            .iter()
            .all(|it| it.replicas.len() == 3 && lowered.racks(&it.replicas) == 3)
    );
    assert_eq!(lowered.leaders(), cluster.leaders());
    assert_eq!(
        cluster.plan(&Goal::Factor { partitions: 0..1, factor: 5 }),
        Err(Obstacle::TooFewBrokers)
    );
}

fn any_cluster() -> impl Strategy<Value = Cluster> {
    let role =
        prop_oneof![8 => Just(Role::Open), 1 => Just(Role::Closed), 1 => Just(Role::Leaving)];
    let room = prop_oneof![3 => Just(VAST), 1 => -100..20_000_i64];
    let partition =
        (any::<u64>(), 1..4_usize, prop_oneof![Just(0), 0..50_u64, 0..10_000_u64], 0..30);
    let parts = (
        prop_oneof!["-{2,8}", "[abc]{2,8}", "[ab-]{2,8}"],
        prop::collection::vec((role, room), 8),
        prop::collection::vec(partition, 0..150),
        1..9_usize,
    );
    parts.prop_map(|(racks, brokers, partitions, in_use)| {
        let mut cluster = Cluster::new(&racks);
        for (broker, (role, room)) in cluster.brokers.iter_mut().zip(brokers) {
            (broker.role, broker.room) = (role, room);
        }
        for (seed, factor, bytes, pin) in partitions {
            let mut replicas = Vec::from_iter(cluster.brokers.iter().take(in_use).map(|it| it.id));
            fastrand::Rng::with_seed(seed).shuffle(&mut replicas);
            replicas.truncate(factor);
            cluster.partitions.push(Partition { replicas, bytes, is_pinned: pin == 0 });
        }
        cluster
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 600, ..ProptestConfig::default() })]

    #[test]
    fn a_plan_keeps_every_rule_and_leaves_nothing_to_plan(
        cluster in any_cluster(),
        goal in prop_oneof![3 => Just(EVEN), 1 => Just(Goal::Drain)],
    ) {
        let Ok(moves) = cluster.plan(&goal) else {
            prop_assert!(cluster.brokers.iter().any(|broker| broker.role == Role::Leaving));
            return Ok(());
        };
        let after = cluster.after(&moves);

        for (old, new) in cluster.partitions.iter().zip(&after.partitions) {
            prop_assert_eq!(BTreeSet::from_iter(&new.replicas).len(), old.replicas.len());
            prop_assert!(after.racks(&new.replicas) >= cluster.racks(&old.replicas));
            prop_assert!(!old.is_pinned || old.replicas == new.replicas);
            for broker in &cluster.brokers {
                let (had, has) = (old.replicas.contains(&broker.id), new.replicas.contains(&broker.id));
                prop_assert!(broker.role != Role::Leaving || !has);
                prop_assert!(broker.role != Role::Closed || had == has);
            }
        }
        for (old, new) in cluster.brokers.iter().zip(&after.brokers) {
            prop_assert!(new.room >= old.room.min(0));
        }
        prop_assert_eq!(after.plan(&goal), Ok(Vec::new()));
    }

    #[test]
    fn brokers_that_nothing_constrains_end_even(
        brokers in 3..9_usize,
        in_use in 3..9_usize,
        factor in 1..4_usize,
        sizes in prop::collection::vec(0..1000_u64, 200..300),
    ) {
        let mut cluster = Cluster::new(&"-".repeat(brokers)).with(sizes.len(), factor, in_use.min(brokers), 0);
        cluster.partitions.iter_mut().zip(sizes).for_each(|(partition, bytes)| partition.bytes = bytes);

        let after = cluster.after(&cluster.plan(&EVEN).unwrap());

        let range = |totals: Vec<u64>| (*totals.iter().min().unwrap(), *totals.iter().max().unwrap());
        let ((fewest, most), (lightest, heaviest)) = (range(after.totals(|_| 1)), range(after.totals(|it| it.bytes)));
        let (fewest_led, most_led) = range(after.leaders().into_iter().map(|led| led as u64).collect());
        prop_assert!(most - fewest <= 1 && most_led - fewest_led <= 2);
        prop_assert!(heaviest * 10 <= lightest * 11);
    }
}
