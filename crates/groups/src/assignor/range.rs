//! `range`: each topic is cut into consecutive runs, so that topics of one size can be joined.

use super::input::{MemberPartitions, SubscriberLists, Topic};

/// The first subscribers of a topic take one partition more than the rest.
pub(super) fn assign(
    topics: &[Topic],
    subscriber_lists: &SubscriberLists,
    members: usize,
) -> Vec<MemberPartitions> {
    let mut shares = vec![MemberPartitions::new(); members];
    for (position, topic) in topics.iter().enumerate() {
        let (subscribers, mut left) = (subscriber_lists.of_topic(position), 0..topic.partitions);
        for (served, &member) in subscribers.iter().enumerate().take(left.len()) {
            let run = left.len().div_ceil(subscribers.len() - served);
            shares[member].extend(left.by_ref().take(run).map(|index| (position, index)));
        }
    }
    shares
}
