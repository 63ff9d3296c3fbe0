//! Looks for messages from before Kafka 0.11, while the directory is still as Kafka left it.

use std::path::Path;

use klamm_protocol::Incarnation;

use super::Dir;
use crate::error::{LogError, Result};
use crate::segment::{Access, Extent};
use crate::storage::LogFile;
use crate::storage::names::{FileKind, parse_folder};

impl Dir {
    /// Changes nothing. Any other fault is left for loading to meet.
    pub(super) fn refuse_old_formats(&self) -> Result<()> {
        let last_run = self.read_clean_stop().ok().flatten().flatten();
        if last_run.is_some_and(|incarnation| incarnation != Incarnation::KAFKA) {
            return Ok(());
        }
        let names = |dir: &Path| self.storage.list(dir).into_iter().flatten().map(|it| it.name);
        for folder in names(&self.path).filter(|it| matches!(parse_folder(it), Some((_, None)))) {
            let folder = self.path.join(folder);
            for name in names(&folder) {
                if let Err(old @ LogError::OldFormat(_)) = self.read_first_batch(&folder, &name) {
                    return Err(old);
                }
            }
        }
        Ok(())
    }

    /// Old messages follow newer ones only where the format was lowered. Finding those would take
    /// a read of every log.
    fn read_first_batch(&self, folder: &Path, name: &str) -> Result<()> {
        let Some((FileKind::Log, base)) = FileKind::parse(name) else { return Ok(()) };
        let file = LogFile::existing(&self.storage, folder.join(name));
        let extent = Extent { size: file.size()?, file, version: 0, base };
        extent.scan(Access::Short)?.header().map(drop)
    }
}
