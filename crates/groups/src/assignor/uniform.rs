//! `uniform`: even shares, with as few partitions moved as can be.
//!
//! Members keep what they had. Each partition without an owner goes to its least loaded subscriber.
//! Then the most loaded member gives one away, for as long as that narrows a gap. With equal
//! subscriptions nobody both gives and takes, which is why no move is wasted.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::input::{MemberPartitions, Subscriber, SubscriberLists, Topic};

/// Equal subscriptions need one pass. In others a move may open the way for the next.
const MAX_PASSES: usize = 16;

pub(super) fn assign(
    topics: &[Topic],
    subscriber_lists: &SubscriberLists,
    members: &[Subscriber],
) -> Vec<MemberPartitions> {
    let mut owned: Vec<_> = topics.iter().map(|it| vec![false; it.partitions as usize]).collect();
    let mut shares: Vec<_> = members.iter().map(|it| keep(it, topics, &mut owned)).collect();
    let mut pools = MembersByLoad {
        subscriber_lists,
        queues: vec![BinaryHeap::new(); subscriber_lists.lists.len()],
    };
    fill(&mut shares, &mut pools, &owned);
    for _ in 0..MAX_PASSES {
        if !level(&mut shares, &mut pools) {
            break;
        }
    }
    shares
}

/// The previous partitions that still exist, are still wanted, and that nobody else has kept.
fn keep(member: &Subscriber, topics: &[Topic], owned: &mut [Vec<bool>]) -> MemberPartitions {
    let kept = member.previous.iter().filter_map(|partition| {
        let topic = topics.binary_search_by_key(&partition.topic, |topic| topic.id).ok()?;
        member.topics.binary_search(&topic).ok()?;
        let is_owned = owned[topic].get_mut(usize::try_from(partition.index).ok()?)?;
        (!std::mem::replace(is_owned, true)).then_some((topic, partition.index))
    });
    kept.collect()
}

/// Topics with the least choice of member go first.
fn fill(shares: &mut [MemberPartitions], pools: &mut MembersByLoad, owned: &[Vec<bool>]) {
    let mut topics: Vec<_> = (0..owned.len()).collect();
    topics.sort_by_key(|&topic| pools.subscriber_lists.of_topic(topic).len());
    for topic in topics {
        for (index, _) in (0..).zip(&owned[topic]).filter(|(_, is_owned)| !**is_owned) {
            let Some(member) = pools.least_loaded(topic, shares) else { break };
            shares[member].push((topic, index));
        }
    }
}

/// Returns whether anything moved. A member gives up first what it gained last.
fn level(shares: &mut [MemberPartitions], pools: &mut MembersByLoad) -> bool {
    pools.reset();
    let lightest = shares.iter().map(Vec::len).min().unwrap_or(0);
    // A member's load, the member, and how many of its partitions have yet to be offered.
    let mut givers: BinaryHeap<_> =
        shares.iter().enumerate().map(|(member, it)| (it.len(), member, it.len())).collect();
    let mut moved = false;
    while let Some((_, giver, unoffered)) = givers.pop().filter(|(load, ..)| *load > lightest + 1) {
        let offer = (0..unoffered).rev().find_map(|position| {
            let taker = pools.least_loaded(shares[giver][position].0, shares)?;
            (shares[taker].len() + 1 < shares[giver].len()).then_some((position, taker))
        });
        if let Some((position, taker)) = offer {
            let partition = shares[giver].swap_remove(position);
            shares[taker].push(partition);
            givers.push((shares[giver].len(), giver, position));
            moved = true;
        }
    }
    moved
}

/// The members of each list of subscribers, by load.
struct MembersByLoad<'a> {
    subscriber_lists: &'a SubscriberLists,
    /// Each is built at first use. An entry's load is corrected when it reaches the front.
    queues: Vec<BinaryHeap<Reverse<(usize, usize)>>>,
}

impl MembersByLoad<'_> {
    /// A member whose load has fallen may be overlooked until the next [`Self::reset`].
    fn least_loaded(&mut self, topic: usize, shares: &[MemberPartitions]) -> Option<usize> {
        let members = self.subscriber_lists.of_topic(topic);
        let queue = &mut self.queues[self.subscriber_lists.list_of_topic[topic]];
        if queue.is_empty() {
            queue.extend(members.iter().map(|&member| Reverse((shares[member].len(), member))));
        }
        loop {
            let mut front = queue.peek_mut()?;
            let Reverse((load, member)) = *front;
            if load == shares[member].len() {
                return Some(member);
            }
            *front = Reverse((shares[member].len(), member));
        }
    }

    fn reset(&mut self) {
        self.queues.iter_mut().for_each(BinaryHeap::clear);
    }
}
