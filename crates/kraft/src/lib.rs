//! A stopped KRaft node's directories, and the import of their metadata into Klamm's store.
//! `docs/kraft-volumes.md` describes it for an operator.
//!
//! - Whatever cannot be carried over is found before a file or a znode changes.
//! - The tree is made only from a copy of the log that has every committed record, and only once
//!   Kafka can commit no more: it refuses a directory that has been *fenced*.
//! - A node may be killed at any point. Its next start goes on from there.
//! - KRaft's log and the partitions are never changed.
//!
//! From the bottom up:
//!
//! | Module | Holds |
//! |---|---|
//! | `batches`, `image`, `replay` | From bytes to the cluster's metadata. No file is opened. |
//! | `convert` | From that metadata to znodes, or to the reason why there can be none |
//! | `files`, `identity`, `metadata_log`, `volume` | The directories |
//! | `quorum` | Whose copy is taken, and when |
//! | `import`, `format` | [`Import`], and the directories that `kafka-storage format` makes |

mod batches;
mod convert;
mod error;
mod files;
mod format;
mod identity;
mod image;
mod import;
mod metadata_log;
mod quorum;
mod release;
mod replay;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod volume;

pub use error::KraftError;
pub use format::format_directory;
pub use identity::{Identity, Stage};
pub use import::Import;
pub use release::MetadataVersion;
pub use volume::Role;
