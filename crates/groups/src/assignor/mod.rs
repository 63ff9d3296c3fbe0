//! The assignors, which share the partitions of a group's topics among its members.
//!
//! Each is a pure function. It gives every partition of a topic that has a subscriber to exactly
//! one of its subscribers, whatever the previous assignments were.

mod range;
#[cfg(test)]
mod tests;
mod uniform;

use std::collections::BTreeSet;

use klamm_config::Assignor;
use klamm_protocol::TopicId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    pub topic: TopicId,
    pub index: i32,
}

pub type Assignment = BTreeSet<Partition>;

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
    let mut subscribers = vec![Vec::new(); topics.len()];
    for (member, subscriber) in members.iter().enumerate() {
        subscriber.topics.iter().for_each(|&topic| subscribers[topic].push(member));
    }
    let shares = match assignor {
        Assignor::Uniform => uniform::assign(topics, &subscribers, members),
        Assignor::Range => range::assign(topics, &subscribers, members.len()),
    };
    let partition = |(topic, index): (usize, i32)| Partition { topic: topics[topic].id, index };
    shares.into_iter().map(|share| share.into_iter().map(partition).collect()).collect()
}

/// One member's partitions, each as its topic's position and its index.
type Share = Vec<(usize, i32)>;
