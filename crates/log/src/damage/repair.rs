//! Checks every log of a stopped broker, and salvages those that are damaged.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_protocol::{Offset, TopicPartition};

use super::layout::Layout;
use super::rewrite::Rewrite;
use super::salvage::Salvage;
use crate::dir::{CheckpointOffsets, LogDir, StoredCheckpoints};
use crate::error::{LogError, Result};
use crate::manager::LogDirs;
use crate::partition_dir::{Jobs, Listing, PartitionDir};
use crate::storage::names::{FileKind, parse_dir_name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RepairMode {
    /// Changes no log.
    Check,
    Execute,
}

/// One damaged or missing file.
#[derive(Debug, PartialEq, Eq)]
pub struct Finding {
    pub partition: TopicPartition,
    pub path: PathBuf,
    pub problem: &'static str,
    /// The offsets whose records this broker no longer has.
    pub lost: Vec<Range<Offset>>,
}

/// Reads every batch, and calls `report` for each finding. Returns the number of logs. Blocks.
///
/// What a crash has torn above a recovery point is no finding. The next start cuts it off, and
/// replays the journal.
pub fn repair(
    dirs: &LogDirs,
    mode: RepairMode,
    is_wanted: impl Fn(&TopicPartition) -> bool,
    mut report: impl FnMut(Finding),
) -> Result<usize> {
    let mut count = 0;
    for log_dir in dirs.all() {
        log_dir.check_online()?;
        let (stored, journal) = (log_dir.checkpoints().read()?, log_dir.journal().read()?);
        let replay = journal.replay()?;
        for entry in log_dir.storage().list(log_dir.path())?.into_iter().filter(|it| it.is_dir) {
            let Some((partition, None)) = parse_dir_name(&entry.name) else { continue };
            if !is_wanted(&partition) {
                continue;
            }
            let dir = PartitionDir::new(log_dir.clone(), &entry.name);
            dir.inventory().load()?;
            let topic_id = match dir.read_topic_id() {
                Err(LogError::Malformed { .. }) => None,
                topic_id => topic_id?,
            };
            let offsets = replay.raise_recovery_point(topic_id, &partition, &stored);
            repair_log(&log_dir, &dir, &partition, offsets, mode, &mut report)?;
            count += 1;
        }
        if mode == RepairMode::Check {
            report_missing_dirs(dirs, &log_dir, &stored, &is_wanted, &mut report);
        }
    }
    Ok(count)
}

/// Only a broker knows whether such a log has other replicas, so its next start deals with them.
fn report_missing_dirs(
    dirs: &LogDirs,
    log_dir: &LogDir,
    stored: &StoredCheckpoints,
    is_wanted: impl Fn(&TopicPartition) -> bool,
    report: &mut impl FnMut(Finding),
) {
    for (partition, offsets) in stored.all().filter(|(partition, _)| is_wanted(partition)) {
        let path_in = |dir: &LogDir| dir.path().join(partition.to_string());
        let exists = dirs.all().any(|dir| dir.storage().list(&path_in(&dir)).is_ok());
        let records = offsets.start..offsets.high_watermark;
        if !exists && !records.is_empty() {
            let (partition, path) = (partition.clone(), path_in(log_dir));
            report(Finding { partition, path, problem: "is missing", lost: vec![records] });
        }
    }
}

fn repair_log(
    log_dir: &LogDir,
    dir: &Arc<PartitionDir>,
    partition: &TopicPartition,
    offsets: CheckpointOffsets,
    mode: RepairMode,
    report: &mut impl FnMut(Finding),
) -> Result<()> {
    // The segments of a compaction that was cut short are whole, but not yet in their places.
    if Listing::read(dir)?.has_swap() {
        if mode == RepairMode::Check {
            let problem =
                "is not checked, since a start or a repair must first finish its compaction";
            let (partition, path) = (partition.clone(), dir.path().to_owned());
            report(Finding { partition, path, problem, lost: Vec::new() });
            return Ok(());
        }
        Listing::clean_up(dir)?;
    }
    log_dir.checkpoints().register(partition, offsets)?;
    let mut layout = Layout::read(dir, offsets)?;
    for base in layout.bases.clone() {
        let salvage = Salvage::of(dir, &layout, base)?;
        let segment = dir.file(FileKind::Log, base);
        let (path, problem) = if layout.is_marked_lost {
            (dir.path().to_owned(), "was lost with all its records")
        } else if salvage.is_damaged && salvage.file.is_none() {
            (segment, "is missing")
        } else if salvage.is_damaged {
            (segment, "is damaged")
        } else if salvage.has_damaged_index(dir, &layout)? {
            (segment, "has a damaged or missing index")
        } else {
            continue;
        };
        let job = Jobs::new(dir.clone()).begin();
        let mut rewrite =
            Rewrite::new(job, partition.clone(), Layout::read(dir, offsets)?, salvage);
        let lost = rewrite.missing().collect();
        if mode == RepairMode::Execute {
            rewrite.give_up_below(Offset(i64::MAX));
            rewrite.finish(false)?;
        }
        layout.is_marked_lost = false;
        report(Finding { partition: partition.clone(), path, problem, lost });
    }
    Ok(())
}
