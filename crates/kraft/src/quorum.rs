//! Which node's copy of KRaft's log becomes the tree.
//!
//! A record is committed once a majority of the voters has it. So among the copies of any majority,
//! the one with the latest epoch, and then the highest offset, has every committed record. Raft
//! elects its leaders by the same rule. That copy may end with records that were not committed, as a
//! new leader's may. A broker's copy is a beginning of some leader's, so it can be taken too.
//!
//! The nodes go through the rule twice:
//!
//! 1. Each offers a copy that it has found it can import. No file has changed, so a node that is
//!    left alone can go back to Kafka.
//! 2. Once a majority has offered, each fences its directories and says so. Once a majority has done
//!    that, Kafka can commit nothing more, and the best of the fenced nodes writes the tree.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use klamm_metadata::import::Offer;
use klamm_protocol::BrokerId;

/// The node with the best of these copies, if they are those of a majority of its voters.
pub(crate) fn source(offers: &BTreeMap<BrokerId, Offer>) -> Option<BrokerId> {
    let (&node, best) =
        offers.iter().max_by_key(|(id, offer)| (offer.epoch, offer.end_offset, Reverse(**id)))?;
    let present = best.voters.iter().filter(|id| offers.contains_key(id)).count();
    (2 * present > best.voters.len()).then_some(node)
}
