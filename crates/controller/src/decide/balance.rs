//! Carries out the stored plan of moves, a few partitions at a time.

use std::collections::BTreeMap;

use klamm_config::BrokerConfig;
use klamm_metadata::{
    Balance, BalanceState, Change, ClusterImage, Move, MoveState, Partition, Topic,
};
use klamm_protocol::{BrokerId, TopicId};

use super::leadership::PartitionContext;
use super::{ElectionSettings, reassignment};

/// Why a move can make no progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holdup {
    NoLeader,
    /// It is to have a replica, and is down, stopping or without that log.
    Broker(BrokerId),
}

pub fn holdup(image: &ClusterImage, planned: &Move) -> Option<Holdup> {
    let (topic, index) = planned.partition;
    let is_away =
        |id: &BrokerId| !image.broker(*id).is_some_and(|it| it.is_candidate(topic, index));
    if planned.partition_in(image)?.leader().is_none() {
        return Some(Holdup::NoLeader);
    }
    // Dropping a replica while another is away could leave too few in sync.
    planned.to.iter().copied().find(is_away).map(Holdup::Broker)
}

/// The writes that the plan needs next. When it needs no more, they end it.
pub(super) fn next_changes(image: &ClusterImage, settings: &BrokerConfig) -> Vec<Change> {
    let Some(balance) = image.balance().filter(|it| !it.state.has_ended()) else {
        return Vec::new();
    };
    let states =
        Vec::from_iter(balance.moves.iter().map(|planned| (planned, planned.state(image))));
    let moves_in = |wanted| states.iter().filter(move |(_, state)| *state == wanted).map(|it| it.0);
    let [waiting, under_way, made] = [MoveState::Waiting, MoveState::UnderWay, MoveState::Made]
        .map(|it| Vec::from_iter(moves_in(it)));
    let is_cancelling = balance.state == BalanceState::Cancelling;
    let changes = if is_cancelling {
        undo(image, &under_way)
    } else {
        let elections = made.iter().filter_map(|it| elect_preferred(image, settings, it));
        elections.chain(begin_more(image, balance, &waiting, &under_way)).collect()
    };
    let is_over = is_cancelling || (waiting.is_empty() && under_way.is_empty());
    if changes.is_empty() && is_over { vec![end(image, balance, made.len())] } else { changes }
}

/// A move that copies nothing, or is held up, takes none of the plan's places.
fn begin_more(
    image: &ClusterImage,
    balance: &Balance,
    waiting: &[&Move],
    under_way: &[&Move],
) -> Vec<Change> {
    let copying = under_way.iter().filter(|it| holdup(image, it).is_none()).count();
    let (mut free, mut targets) =
        (balance.pace.concurrency.saturating_sub(copying), Targets::default());
    for planned in waiting {
        let places = usize::from(planned.added().next().is_some());
        if places <= free && holdup(image, planned).is_none() {
            free -= places;
            targets.add(planned, &planned.to);
        }
    }
    targets.into_changes(image).collect()
}

/// A move whose first replicas have all fallen out of sync is left to finish.
fn undo(image: &ClusterImage, under_way: &[&Move]) -> Vec<Change> {
    let mut targets = Targets::default();
    for planned in under_way.iter().filter(|it| may_be_undone(image, it)) {
        targets.add(planned, &planned.from);
    }
    targets.into_changes(image).collect()
}

fn may_be_undone(image: &ClusterImage, planned: &Move) -> bool {
    planned
        .partition_in(image)
        .is_some_and(|partition| reassignment::may_revert(partition, &planned.from))
}

fn elect_preferred(image: &ClusterImage, settings: &BrokerConfig, made: &Move) -> Option<Change> {
    let topic: &Topic = image.topic_by_id(made.partition.0)?;
    let partition: &Partition = topic.partition(made.partition.1)?;
    if made.to[0] == made.from[0] || partition.leader() == Some(made.to[0]) {
        return None;
    }
    let context =
        PartitionContext { image, topic, partition, rules: ElectionSettings::of(topic, settings) };
    context.prefer().map(|next| context.write(&next))
}

fn end(image: &ClusterImage, balance: &Balance, made: usize) -> Change {
    let state = match balance.state {
        BalanceState::Cancelling => BalanceState::Cancelled,
        _ => BalanceState::Finished,
    };
    let skipped = balance.moves.len() - made;
    Change::set_balance(
        image,
        &Balance { state, made, skipped, moves: Vec::new(), ..balance.clone() },
    )
}

/// The reassignments to begin, by topic, since each topic's are one write.
#[derive(Default)]
struct Targets<'a>(BTreeMap<TopicId, Vec<(i32, &'a [BrokerId])>>);

impl<'a> Targets<'a> {
    fn add(&mut self, planned: &Move, replicas: &'a [BrokerId]) {
        self.0.entry(planned.partition.0).or_default().push((planned.partition.1, replicas));
    }

    fn into_changes(self, image: &ClusterImage) -> impl Iterator<Item = Change> {
        self.0.into_iter().map(|(id, targets)| {
            let topic = image.topic_by_id(id).expect("a move of a deleted topic is skipped");
            let mut assignments = topic.assignments();
            let mut keeps_factor = true;
            for (index, replicas) in targets {
                let assignment = &mut assignments[index as usize];
                keeps_factor &= assignment.target().len() == replicas.len();
                *assignment = reassignment::begin(assignment, replicas);
            }
            // An internal topic that has only been moved goes on growing with the cluster.
            let change = match image.internal_topic(topic) {
                Some(internal) if internal.has_default_replicas && keeps_factor => {
                    Change::assign_default_replicas(image, topic, &assignments)
                }
                _ => Change::assign(image, topic, &assignments),
            };
            change.under_balance(image)
        })
    }
}
