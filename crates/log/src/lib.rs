//! Partitions on disk, in Kafka's files.
//!
//! [`LogDirs`] owns the log directories, and hands out one [`Log`] for each partition. A log's
//! methods work in memory and in the page cache. What may wait for the disk is a job: a value that
//! the caller takes from the log, runs without holding the log, and reports back. The few methods
//! that block say so.
//!
//! Invariants:
//! - Everything below a log's recovery point is durable. Damage there makes the log a
//!   [`DamagedLog`], and recovery never truncates it away.
//! - A batch that has come from the disk is verified before it is served.
//! - A log's journal entries are voided durably before the log is truncated, moved or removed. A
//!   replay only appends, and only at a log's end.
//! - Indexes, leader epochs, aborted transactions and producer state follow from the batches.
//!   Recovery reads them from their files up to the last flushed snapshot, and derives the rest.
//! - Only a `.log` file or a journal is changed in place. Every other file is replaced by a rename.
//!
//! From the bottom up:
//!
//! | Module | Holds |
//! |---|---|
//! | `disk`, `storage` | The file system, file names, and the limit on open files |
//! | `segment` | One segment with its indexes, and a log's list of segments |
//! | `epochs`, `producers`, `derived` | The state that follows from the batches |
//! | `journal` | The copy of a directory's latest appends, which one sync makes durable |
//! | `dir`, `partition_dir` | One entry of `log.dirs`, and one partition's directory in it |
//! | `log`, `compaction` | [`Log`], its parts and its jobs |
//! | `damage` | [`DamagedLog`], and how it is mended |
//! | `manager` | [`LogDirs`]: loads, creates and removes logs |

mod compaction;
mod damage;
mod derived;
mod dir;
mod dir_scan;
mod disk;
mod epochs;
mod error;
mod inspect;
mod journal;
mod log;
mod manager;
mod partition_dir;
mod producers;
mod segment;
mod storage;
#[cfg(test)]
mod tests;

pub use compaction::{Compaction, Urgency};
pub use damage::{DamagedLog, Filled, Finding, Gaps, RepairMode, Rewrite, repair};
pub use dir::{
    CLEAN_STOP, DirId, DirLimits, IMPORTED_VERSION, IMPORTING_VERSION, LogCheckpoint,
    META_PROPERTIES, SpaceLimits, wait_for_disk,
};
pub use dir_scan::{DirScan, FoundLog, scan_dirs};
#[cfg(any(test, feature = "testing"))]
pub use disk::MemoryDisk;
pub use disk::{Capacity, DirEntry, Disk, File, Mapping, OsDisk, PageCache};
pub use error::LogError;
pub use inspect::{Inspection, inspect};
pub use journal::{JournalLimits, SyncNeed};
pub use log::{
    Appended, Deletion, FileRange, Flush, FlushScope, Flushed, Log, Move, MoveStep, Moved,
    PendingRead, ReadLimit, SegmentStarts, TimeSearch, TimestampOffset,
};
pub use manager::{
    DirOptions, DirState, DirStatus, Expected, Loaded, LogDirs, Recycle, Removal, Reopened,
    StoredLog,
};
pub use producers::{
    AbortedTransaction, AbortedTransactions, ActiveProducer, AppendOrigin, ProducerError,
    VerificationGuard,
};
