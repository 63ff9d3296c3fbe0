use klamm_coordinator::testing::seeded;
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use uuid::Uuid;

use super::*;

const TOPICS: usize = 5;

fn id(position: usize) -> TopicId {
    TopicId(Uuid::from_u128(position as u128 + 1))
}

fn topics() -> impl Strategy<Value = Vec<Topic>> {
    let topic = |(position, partitions)| Topic { id: id(position), partitions };
    vec(1..14, TOPICS).prop_map(move |sizes| sizes.into_iter().enumerate().map(topic).collect())
}

fn subscription() -> impl Strategy<Value = Vec<usize>> {
    btree_set(0..TOPICS, 0..=TOPICS).prop_map(Vec::from_iter)
}

/// Anything at all: partitions and topics that do not exist, and those that others claim too.
fn previous() -> impl Strategy<Value = Assignment> {
    let partition = (0..=TOPICS, -1..14).prop_map(|(it, index)| Partition { topic: id(it), index });
    btree_set(partition, 0..30)
}

fn run(
    assignor: Assignor,
    topics: &[Topic],
    group: &[(Vec<usize>, Assignment)],
) -> Vec<Assignment> {
    let members = group.iter().map(|(topics, previous)| Subscriber { topics, previous });
    assign(assignor, topics, &members.collect::<Vec<_>>())
}

fn partitions_of(topics: &[Topic], chosen: impl Fn(usize) -> bool) -> Vec<Partition> {
    let chosen = topics.iter().enumerate().filter(|(position, _)| chosen(*position));
    let all = |&Topic { id, partitions }| {
        (0..partitions).map(move |index| Partition { topic: id, index })
    };
    chosen.flat_map(|(_, topic)| all(topic)).collect()
}

fn subscribes(topics: &[usize], partition: &Partition) -> bool {
    topics.iter().any(|&topic| id(topic) == partition.topic)
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn each_subscribed_partition_goes_to_exactly_one_subscriber(
        topics in topics(),
        group in vec((subscription(), previous()), 0..9),
    ) {
        let wanted = partitions_of(&topics, |it| group.iter().any(|(own, _)| own.contains(&it)));
        for assignor in [Assignor::Uniform, Assignor::Range] {
            let targets = run(assignor, &topics, &group);
            let mut given: Vec<_> = targets.iter().flatten().copied().collect();
            given.sort();
            prop_assert_eq!(&given, &wanted);
            for ((own, _), target) in group.iter().zip(&targets) {
                prop_assert!(target.iter().all(|partition| subscribes(own, partition)));
            }
        }
    }

    #[test]
    fn uniform_is_balanced_and_moves_the_fewest_for_equal_subscriptions(
        topics in topics(),
        subscription in subscription(),
        members in 1..12_usize,
        owners in vec((0..14_usize, 0..14_usize), 70),
    ) {
        let all = partitions_of(&topics, |topic| subscription.contains(&topic));
        let mut group = vec![(subscription, Assignment::new()); members];
        // Skewed towards the first members. An owner beyond the last has left.
        for (partition, (one, other)) in all.iter().zip(owners) {
            if let Some((_, previous)) = group.get_mut(one.min(other)) {
                previous.insert(*partition);
            }
        }
        let targets = run(Assignor::Uniform, &topics, &group);

        let (quota, extras) = (all.len() / members, all.len() % members);
        prop_assert!(targets.iter().all(|target| (quota..=quota + 1).contains(&target.len())));
        let had = || group.iter().map(|(_, previous)| previous.len());
        let most_that_can_stay = had().map(|had| had.min(quota)).sum::<usize>()
            + had().filter(|&had| had > quota).count().min(extras);
        let stayed = group.iter().zip(&targets).map(|((_, old), new)| (old & new).len());
        prop_assert_eq!(stayed.sum::<usize>(), most_that_can_stay);
    }

    #[test]
    fn uniform_leaves_no_move_that_would_narrow_a_gap_and_then_moves_nothing(
        topics in topics(),
        mut group in vec((subscription(), previous()), 0..9),
    ) {
        let targets = run(Assignor::Uniform, &topics, &group);
        for giver in &targets {
            for ((own, _), taker) in group.iter().zip(&targets) {
                let could_take = giver.iter().any(|partition| subscribes(own, partition));
                prop_assert!(!could_take || giver.len() <= taker.len() + 1);
            }
        }
        group.iter_mut().zip(&targets).for_each(|((_, previous), new)| previous.clone_from(new));
        prop_assert_eq!(run(Assignor::Uniform, &topics, &group), targets);
    }
}

#[test]
fn range_gives_a_member_the_same_run_of_each_topic() {
    let topics = [0, 1].map(|position| Topic { id: id(position), partitions: 7 });
    let targets = run(Assignor::Range, &topics, &vec![(vec![0, 1], Assignment::new()); 3]);
    let indexes = |target: &Assignment| target.iter().map(|it| it.index).collect::<Vec<_>>();
    assert_eq!(
        targets.iter().map(indexes).collect::<Vec<_>>(),
        [vec![0, 1, 2, 0, 1, 2], vec![3, 4, 3, 4], vec![5, 6, 5, 6]]
    );
}
