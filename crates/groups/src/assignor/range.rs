//! `range`: each topic is cut into consecutive runs, so that topics of one size can be joined.

use super::{Share, Topic};

/// The first subscribers of a topic take one partition more than the rest.
pub(super) fn assign(topics: &[Topic], subscribers: &[Vec<usize>], members: usize) -> Vec<Share> {
    let mut shares = vec![Share::new(); members];
    for (position, (topic, subscribers)) in topics.iter().zip(subscribers).enumerate() {
        let mut left = 0..topic.partitions;
        for (served, &member) in subscribers.iter().enumerate() {
            let run = left.len().div_ceil(subscribers.len() - served);
            shares[member].extend(left.by_ref().take(run).map(|index| (position, index)));
        }
    }
    shares
}
