//! How the leader of a classic group shares out partitions, by the rules of Java's assignors.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::{TopicName, TopicPartition};

/// The number of partitions in each topic.
pub(super) type PartitionCounts = BTreeMap<TopicName, usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Assignor {
    Range,
    RoundRobin,
}

impl Assignor {
    /// In order of preference.
    pub(super) const ALL: [Self; 2] = [Self::Range, Self::RoundRobin];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Range => "range",
            Self::RoundRobin => "roundrobin",
        }
    }

    /// A share for each subscription, in their order.
    pub(super) fn assign(
        self,
        subscriptions: &[BTreeSet<TopicName>],
        partition_counts: &PartitionCounts,
    ) -> Vec<Vec<TopicPartition>> {
        let mut shares = vec![Vec::new(); subscriptions.len()];
        let mut turn = 0;
        for (topic, &count) in partition_counts {
            let members = 0..subscriptions.len();
            let members: Vec<_> = members.filter(|&it| subscriptions[it].contains(topic)).collect();
            for index in (0..count).take_while(|_| !members.is_empty()) {
                let member = match self {
                    Self::Range => members[range_owner(index, count, members.len())],
                    Self::RoundRobin => {
                        members[members.partition_point(|&it| it < turn) % members.len()]
                    }
                };
                shares[member].push(TopicPartition::new(topic.clone(), index as i32));
                turn = member + 1;
            }
        }
        shares
    }
}

/// Each member gets a run of partitions, and the first members one more than the others.
fn range_owner(index: usize, partitions: usize, members: usize) -> usize {
    let (each, longer) = (partitions / members, partitions % members);
    if index < longer * (each + 1) { index / (each + 1) } else { (index - longer) / each }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn shares(assignor: Assignor, members: usize, counts: &[usize]) -> Vec<String> {
        let partition_counts: PartitionCounts =
            ["a", "b"].map(TopicName::from).into_iter().zip(counts.to_vec()).collect();
        let subscriptions = vec![partition_counts.keys().cloned().collect(); members];
        let text = |share: Vec<_>| share.iter().map(|it| format!("{it} ")).collect();
        assignor.assign(&subscriptions, &partition_counts).into_iter().map(text).collect()
    }

    #[test]
    fn range_gives_the_first_members_the_remainder_of_each_topic() {
        assert_eq!(shares(Assignor::Range, 2, &[3, 3]), ["a-0 a-1 b-0 b-1 ", "a-2 b-2 "]);
    }

    #[test]
    fn round_robin_goes_on_from_one_topic_to_the_next() {
        assert_eq!(shares(Assignor::RoundRobin, 2, &[3, 3]), ["a-0 a-2 b-1 ", "a-1 b-0 b-2 "]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn each_wanted_partition_goes_to_one_subscriber(
            wishes in prop::collection::vec(prop::collection::btree_set("[a-d]", 0..4), 0..6),
            counts in prop::collection::btree_map("[a-d]", 1..9usize, 0..4),
        ) {
            let names = |it: &BTreeSet<String>| it.iter().map(|it| it.as_str().into()).collect();
            let subscriptions: Vec<BTreeSet<TopicName>> = wishes.iter().map(names).collect();
            let partition_counts: PartitionCounts =
                counts.iter().map(|(name, &it)| (name[..].into(), it)).collect();
            let mut wanted = Vec::new();
            for (name, &count) in &partition_counts {
                if subscriptions.iter().any(|it| it.contains(name)) {
                    wanted.extend((0..count as i32).map(|at| TopicPartition::new(&name[..], at)));
                }
            }
            for assignor in Assignor::ALL {
                let shares = assignor.assign(&subscriptions, &partition_counts);
                for (share, topics) in shares.iter().zip(&subscriptions) {
                    prop_assert!(share.iter().all(|it| topics.contains(&it.topic)));
                }
                let mut given = shares.concat();
                given.sort();
                prop_assert_eq!(&given, &wanted);
            }
        }
    }
}
