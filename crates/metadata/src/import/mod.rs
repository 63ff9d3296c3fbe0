//! The store's half of an import from KRaft: the tree to write, and the znodes through which the
//! nodes agree on who writes it. `klamm-kraft` has the rules.
//!
//! `/klamm/kraft` exists from the beginning of an import, and keeps any broker from laying out a new
//! cluster. Each node describes its copy of KRaft's log in an ephemeral child. The node that writes
//! the tree first raises the version of `/klamm/kraft`, and each of its multis checks that version,
//! so only the latest writer gets anywhere. The last multi creates the cluster's id.

mod destination;
mod tree;

pub use destination::{Destination, Offer, Progress, Turn};
pub use tree::{ImportedPartition, ImportedTree};
