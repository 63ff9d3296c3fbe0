//! The assignors, which share the partitions of a group's topics among its members.
//!
//! Each is a pure function. It gives every partition of a topic that has a subscriber to exactly
//! one of its subscribers, whatever the previous assignments were.

mod range;
#[cfg(test)]
mod tests;
mod uniform;

use std::collections::{BTreeSet, HashMap};

use klamm_config::Assignor;
use klamm_protocol::TopicId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    pub topic: TopicId,
    pub index: i32,
}

pub type Assignment = BTreeSet<Partition>;

/// Sorted partitions in the shape that records and replies have.
pub(crate) fn by_topic<'a>(
    partitions: impl Iterator<Item = &'a Partition>,
) -> Vec<(TopicId, Vec<i32>)> {
    let mut topics: Vec<(TopicId, Vec<i32>)> = Vec::new();
    for &Partition { topic, index } in partitions {
        match topics.last_mut() {
            Some((last, indexes)) if *last == topic => indexes.push(index),
            _ => topics.push((topic, vec![index])),
        }
    }
    topics
}

/// All that assigning needs to know of a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic {
    pub id: TopicId,
    pub partitions: i32,
}

#[derive(Clone, Copy, Debug)]
pub struct Subscriber<'a> {
    /// Positions in the list of topics, ascending.
    pub topics: &'a [usize],
    pub previous: &'a Assignment,
}

/// An assignment for each member. `topics` are sorted by id.
pub fn assign(assignor: Assignor, topics: &[Topic], members: &[Subscriber]) -> Vec<Assignment> {
    let audiences = Audiences::of(topics.len(), members);
    let shares = match assignor {
        Assignor::Uniform => uniform::assign(topics, &audiences, members),
        Assignor::Range => range::assign(topics, &audiences, members.len()),
    };
    let partition = |(topic, index): (usize, i32)| Partition { topic: topics[topic].id, index };
    shares.into_iter().map(|share| share.into_iter().map(partition).collect()).collect()
}

/// Who subscribes to each topic. Topics with the same subscribers share one list.
struct Audiences {
    list_of_topic: Vec<usize>,
    /// Positions in the list of members, ascending.
    lists: Vec<Vec<usize>>,
}

impl Audiences {
    /// Works on runs of members that subscribe alike, of which most groups have only one.
    fn of(topics: usize, members: &[Subscriber]) -> Self {
        let (mut runs_of_topic, mut start) = (vec![Vec::new(); topics], 0);
        for run in members.chunk_by(|one, next| one.topics == next.topics) {
            let positions = start..start + run.len();
            run[0].topics.iter().for_each(|&topic| runs_of_topic[topic].push(positions.clone()));
            start = positions.end;
        }
        let (mut known, mut lists) = (HashMap::new(), Vec::new());
        let list_of_topic = runs_of_topic.into_iter().map(|runs| {
            *known.entry(runs).or_insert_with_key(|runs| {
                lists.push(runs.iter().cloned().flatten().collect());
                lists.len() - 1
            })
        });
        Self { list_of_topic: list_of_topic.collect(), lists }
    }

    fn of_topic(&self, topic: usize) -> &[usize] {
        &self.lists[self.list_of_topic[topic]]
    }
}

/// One member's partitions, each as its topic's position and its index.
type Share = Vec<(usize, i32)>;
