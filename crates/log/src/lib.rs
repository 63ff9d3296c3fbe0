//! Partitions on disk, in Kafka's files.
//!
//! [`LogDirs`] owns the log directories, and hands out one [`Log`] for each partition. A log's
//! methods work in memory and in the page cache. What may wait for the disk is a job: a value taken
//! under the caller's lock and run without it. The few methods that block say so.
//!
//! Invariants:
//! - Everything below a log's recovery point is durable. Damage there is an error, never a cut.
//! - Indexes, leader epochs, aborted transactions and producer state follow from the batches.
//!   Recovery trusts them below the last flushed snapshot, and derives the rest again.
//! - Only a `.log` file is changed in place. Every other file is replaced by a rename.

mod compaction;
mod dirs;
mod disk;
mod epochs;
mod error;
mod inspect;
mod log;
mod producers;
mod segment;
mod storage;
#[cfg(test)]
mod tests;

pub use compaction::{Compaction, Urgency};
pub use dirs::{DirId, DirOptions, DirStatus, LogCheckpoint, LogDirs};
#[cfg(any(test, feature = "testing"))]
pub use disk::MemoryDisk;
pub use disk::{Capacity, DirEntry, Disk, File, Mapping, OsDisk};
pub use error::LogError;
pub use inspect::{Inspection, inspect};
pub use log::{
    AppendOrigin, Appended, Deletion, FileRange, Flush, Flushed, Log, Move, MoveStep, Moved,
    PendingRead, ReadLimit, Scope, TimeSearch, TimestampOffset,
};
pub use producers::{
    AbortedTransaction, AbortedTransactions, ActiveProducer, ProducerError, VerificationGuard,
};
