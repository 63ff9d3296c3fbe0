//! The transaction coordinator.
//!
//! A [`TransactionCoordinator`] serves the transactional ids that hash to the partitions of
//! `__transaction_state` that this broker leads. Each partition is a shard of `klamm-coordinator`,
//! so no decision here does I/O, and no client hears of anything that is not committed.
//!
//! ```text
//!   init         add            end, timeout, fencing           markers written
//!  -----> Empty -----> Ongoing ----------------------> Prepare -----------------> Complete
//!                         ^---------------------------- add -------------------------'
//! ```
//!
//! - A transaction is decided by its Prepare record. Its markers leave only once that record is
//!   committed, and whoever leads the partition writes them until every one is in.
//! - Until then its id takes no request, so that its next transaction cannot meet those markers.
//! - An epoch that fences a producer is never lowered, and a producer id whose epochs have run out
//!   is replaced.

mod add;
mod coordinator;
mod describe;
mod end;
mod expiry;
mod finisher;
mod init;
mod markers;
mod record;
mod shard;
#[cfg(test)]
mod tests;
mod transaction;

pub use coordinator::{Outcomes, ProducerIds, TransactionCoordinator};
pub use markers::{Leaders, Location, Markers};
#[cfg(feature = "testing")]
pub use record::decode_record;
pub use transaction::{Producer, by_topic};
