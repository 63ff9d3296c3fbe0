//! Chooses brokers for new partitions.
//!
//! Leaders go round the brokers, so no broker leads two more partitions of a topic than another.
//! A partition's replicas are on as many racks as there are. Each time round, followers are taken
//! from one step further on, so that a dead broker's load spreads over all the others.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use klamm_protocol::BrokerId;

pub struct Placer {
    /// Each broker and the number of its rack. Neighbours are on different racks where possible.
    ring: Vec<(BrokerId, usize)>,
    racks: usize,
}

impl Placer {
    /// Brokers without a rack count as sharing one.
    pub fn new<'a>(brokers: impl Iterator<Item = (BrokerId, Option<&'a str>)>) -> Self {
        let mut racks = BTreeMap::<_, Vec<_>>::new();
        for (id, rack) in brokers {
            racks.entry(rack).or_default().push(id);
        }
        let mut positions = Vec::new();
        for (rack, members) in racks.values().enumerate() {
            positions.extend(members.iter().enumerate().map(|(row, &id)| (row, rack, id)));
        }
        positions.sort_unstable();
        Self {
            ring: positions.into_iter().map(|(_, rack, id)| (id, rack)).collect(),
            racks: racks.len(),
        }
    }

    pub fn brokers(&self) -> usize {
        self.ring.len()
    }

    /// The replicas of these partitions, of which there may be no more than [`Self::brokers`].
    /// A topic that grows names the broker that its round began with.
    pub fn place(
        &self,
        partitions: Range<usize>,
        replicas: usize,
        first_leader: Option<BrokerId>,
        rng: &mut Rng,
    ) -> Vec<Vec<BrokerId>> {
        let size = self.ring.len();
        let start = self.ring.iter().position(|(id, _)| Some(*id) == first_leader);
        let start = start.unwrap_or_else(|| rng.usize(..size));
        let first_step = rng.usize(..size);
        let place =
            |index| self.replicas((start + index) % size, first_step + index / size, replicas);
        partitions.map(place).collect()
    }

    fn replicas(&self, leader: usize, step: usize, count: usize) -> Vec<BrokerId> {
        let size = self.ring.len();
        let followers = (1..size).map(|nth| leader + 1 + (step + nth) % (size - 1));
        let positions = [leader].into_iter().chain(followers);
        let mut in_rack = vec![0; self.racks];
        // Each rack's first broker comes before any rack's second.
        let mut ranked: Vec<_> = (positions.map(|position| self.ring[position % size]))
            .map(|(id, rack)| {
                in_rack[rack] += 1;
                (in_rack[rack], id)
            })
            .collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().take(count).map(|(_, id)| id).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::{BrokerId, Placer, Rng};

    const RACKS: [&str; 4] = ["a", "b", "c", "d"];

    fn placer(racks: &[usize]) -> Placer {
        Placer::new((0..).zip(racks).map(|(id, &rack)| (BrokerId(id), Some(RACKS[rack]))))
    }

    fn counts(brokers: usize, replicas: impl Iterator<Item = BrokerId>) -> Vec<usize> {
        let mut counts = vec![0; brokers];
        replicas.for_each(|id| counts[id.0 as usize] += 1);
        counts
    }

    #[test]
    fn equal_racks_get_equal_numbers_of_replicas() {
        for racks in [&[0, 0, 0, 0, 0, 0], &[0, 0, 1, 1, 2, 2], &[0, 1, 0, 1, 0, 1]] {
            let placed = placer(racks).place(0..60, 3, None, &mut Rng::with_seed(1));
            assert_eq!(counts(6, placed.into_iter().flatten()), [30; 6]);
        }
    }

    #[test]
    fn a_dead_leader_is_replaced_by_every_other_broker() {
        let placed = placer(&[0; 5]).place(0..20, 2, None, &mut Rng::with_seed(1));
        let successors =
            placed.iter().filter(|replicas| replicas[0].0 == 0).map(|replicas| replicas[1]);
        assert_eq!(counts(5, successors), [0, 1, 1, 1, 1]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn replicas_span_racks_and_leaders_stay_even_as_a_topic_grows(
            racks in prop::collection::vec(0..RACKS.len(), 1..10),
            (first, added, wanted) in (1..30usize, 0..30usize, 1..6usize),
            seed: u64,
        ) {
            let (placer, rng) = (placer(&racks), &mut Rng::with_seed(seed));
            let count = wanted.min(racks.len());
            let mut placed = placer.place(0..first, count, None, rng);
            placed.extend(placer.place(first..first + added, count, Some(placed[0][0]), rng));
            for replicas in &placed {
                prop_assert_eq!(replicas.iter().collect::<BTreeSet<_>>().len(), count);
                let used: BTreeSet<_> = replicas.iter().map(|id| racks[id.0 as usize]).collect();
                prop_assert_eq!(used.len(), count.min(placer.racks));
            }
            let led = counts(racks.len(), placed.iter().map(|replicas| replicas[0]));
            prop_assert!(led.iter().max().unwrap() - led.iter().min().unwrap() <= 1);
        }
    }
}
