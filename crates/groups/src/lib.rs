//! Consumer groups and their offsets.
//!
//! A [`GroupCoordinator`] serves the groups that hash to the partitions of `__consumer_offsets`
//! that this broker leads. Each partition is a shard of `klamm-coordinator`, so no decision here
//! does I/O, and no client hears of anything that is not committed.
//!
//! - `classic` is the JoinGroup and SyncGroup protocol, with a file for each phase.
//! - `consumer` is the protocol of KIP-848, in which an [`assignor`] on the broker shares out the
//!   partitions. It also serves the classic members of a group that is changing protocol.
//! - `offsets` is independent of protocol. It asks a group only who may commit, and which topics
//!   are in use.
//! - `records` is the stored form of all three, which is Kafka's.

pub mod assignor;
mod caller;
mod catalog;
mod classic;
mod consumer;
mod coordinator;
mod group;
mod memory;
mod names;
mod offsets;
mod records;
mod settings;
mod shard;
#[cfg(test)]
mod tests;

pub use caller::{Caller, Client};
pub use catalog::Catalog;
pub use coordinator::{GroupCoordinator, Outcomes};
pub use offsets::{Commit, CommitKind, CommittedOffset, FetchedOffset, Isolation};
#[cfg(feature = "testing")]
pub use records::decode_record;
