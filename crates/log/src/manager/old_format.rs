//! Looks for messages from before Kafka 0.11, while the directory is still as Kafka left it.

use std::path::Path;

use klamm_protocol::Incarnation;

use crate::dir::{LogDir, clean_stop};
use crate::error::{LogError, Result};
use crate::segment::{Access, Extent};
use crate::storage::LogFile;
use crate::storage::names::{FileKind, parse_dir_name};

/// Changes nothing. Any other fault is left for loading to report.
pub(super) fn refuse_old_formats(dir: &LogDir) -> Result<()> {
    let last_run = clean_stop::read(dir.storage(), dir.path()).ok().flatten();
    if last_run.is_some_and(|incarnation| incarnation != Incarnation::KAFKA) {
        return Ok(());
    }
    let names = |path: &Path| dir.storage().list(path).into_iter().flatten().map(|it| it.name);
    for name in names(dir.path()).filter(|name| matches!(parse_dir_name(name), Some((_, None)))) {
        let partition_dir = dir.path().join(name);
        for name in names(&partition_dir) {
            let read = read_first_batch(dir, &partition_dir, &name);
            if matches!(read, Err(LogError::OldFormat(_))) {
                return read;
            }
        }
    }
    Ok(())
}

/// Old messages follow newer ones only where the format was lowered. Finding those would take a
/// read of every log.
fn read_first_batch(dir: &LogDir, partition_dir: &Path, name: &str) -> Result<()> {
    let Some((FileKind::Log, base)) = FileKind::parse(name) else { return Ok(()) };
    let file = LogFile::existing(dir.storage(), partition_dir.join(name));
    Extent::of_file(file, base)?.scan(Access::Short)?.header().map(drop)
}
