//! The work on the log directories.

pub(crate) mod checkpoints;
pub(crate) mod cleaner;
pub(crate) mod directories;
pub(crate) mod flush;
pub(crate) mod flush_schedule;
pub(crate) mod load;
pub(crate) mod monitor;
pub(crate) mod moves;
pub(crate) mod read;
pub(crate) mod retention;
pub(crate) mod scrub;
pub(crate) mod syncer;
pub(crate) mod worker;
