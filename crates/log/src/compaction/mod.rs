//! Compaction: removes the records that a later one with the same key has replaced.
//!
//! A pass maps the keys of the dirty records to their offsets, as many as fit its memory. It then
//! rewrites the log from its start to the last of those records, a group of segments at a time. It
//! touches only flushed segments below the last stable offset. Groups are swapped oldest first, so
//! a crash never leaves a value without the tombstone or the marker that was meant for it.

mod cleaner;
mod filter;
mod job;
mod legacy_horizon;
mod offset_map;
mod output;

pub use cleaner::Urgency;
pub(crate) use cleaner::{Cleaner, CleanerView};
pub use job::Compaction;
pub(crate) use job::Preparation;
