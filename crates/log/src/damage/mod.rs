//! Logs with a file that is damaged or missing.
//!
//! Such a log is never served. It is mended one segment at a time, and then loaded again:
//!
//! | File | Holds |
//! |---|---|
//! | `layout.rs` | Which segments a directory should have, and the offsets of each |
//! | `salvage.rs` | Which of a segment's batches are intact, and which offsets are lost |
//! | `rewrite.rs` | A new segment of those batches, and of what other replicas have of the rest |
//! | `kept_appends.rs` | What the journal held of a log that could not be loaded |
//! | `log.rs` | [`DamagedLog`], which a running broker heals |
//! | `repair.rs` | The same work on a stopped broker, where an operator accepts the loss |

pub(crate) mod kept_appends;
mod layout;
mod log;
mod repair;
mod rewrite;
mod salvage;

pub use log::DamagedLog;
pub use repair::{Finding, RepairMode, repair};
pub use rewrite::{Filled, Gaps, Rewrite};
