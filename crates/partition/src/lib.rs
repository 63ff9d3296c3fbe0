//! The rules of one partition's replica on one broker: its role, the ISR, the high watermark, and
//! when a write is acknowledged.
//!
//! A [`Partition`] takes an [`Event`] and the time, and gives [`Effect`]s. It has no runtime, file
//! or clock. `klamm-replication` feeds it the events and carries out the effects.
//!
//! - One function, in `watermark.rs`, computes a leader's high watermark. It never passes a replica
//!   that could be elected.
//! - Every acknowledgement is a wait for an offset, in `waiters.rs`. A wait belongs to one role, and
//!   fails when that role ends. `replication/src/append.rs` chooses the wait for each `acks`.
//! - A leader epoch starts at the log's end, so it starts only while no write is under way.
//!
//! `docs/architecture.md` has a glossary.

mod durability;
mod event;
mod follower;
mod lag_clock;
mod leader;
mod metadata;
mod partition;
mod role;
#[cfg(test)]
mod tests;
mod waiters;
mod watermark;

pub use durability::{JournalMark, Syncs};
pub use event::{Change, Effect, Event, LogState};
pub use follower::{Follower, FollowerFetch};
pub use lag_clock::STALL;
pub use leader::{IsrProposal, Leader};
pub use metadata::{AssignedReplica, PartitionMetadata};
pub use partition::Partition;
pub use role::{Refusal, Role, RoleId};
pub use waiters::{Until, Waiter};
