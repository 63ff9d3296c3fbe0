//! The job that frees a journal's full file.

use std::sync::Arc;

use crate::dir::LogDir;
use crate::error::Result;
use crate::journal::FullFile;

/// It may take as long as writing every dirty page of the disk does.
#[must_use]
pub struct Recycle {
    pub(super) dir: Arc<LogDir>,
    pub(super) full: FullFile,
}

impl Recycle {
    /// Blocks.
    pub fn run(self) -> Result<()> {
        self.dir.sync_journal()?;
        self.dir.must_finish(|| self.dir.journal().recycle(self.full))
    }
}
