//! Consumer groups and their offsets.
//!
//! A [`GroupCoordinator`] serves the groups that hash to the partitions of `__consumer_offsets`
//! that this broker leads. Each partition is a shard of `klamm-coordinator`, so no decision here
//! does I/O, and no client hears of anything that is not committed.
//!
//! - `classic` is the JoinGroup and SyncGroup protocol, with a file for each phase.
//! - `offsets` is independent of protocol. It asks a group only who may commit, and which topics
//!   are in use.
//! - `records` is the stored form of both, which is Kafka's.

mod classic;
mod coordinator;
mod names;
mod offsets;
mod records;
mod settings;
mod shard;
#[cfg(test)]
mod tests;

pub use classic::Client;
pub use coordinator::{GroupCoordinator, Outcomes};
pub use names::Caller;
pub use offsets::{Commit, CommitKind, CommittedOffset, FetchedOffset, Isolation};
