//! Notices that a partition's only copy is gone, so that no empty log takes its place.
//!
//! The partition gets a directory with nothing but a mark, which does not load until an operator
//! has accepted the loss. A log that a crash kept from being created is no loss. The checkpoints
//! tell the two apart, unless a whole log directory is gone with them.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::{TopicId, TopicPartition};

use crate::damage::DamagedLog;
use crate::dir::{CheckpointOffsets, LogDir};
use crate::error::{LogError, Result};
use crate::partition_dir::PartitionDir;
use crate::storage::SyncMode;
use crate::storage::names::LOST;

const EXPLANATION: &str = "The directory of this partition's only replica was missing.\n\
    Move its files in here and remove this one, or accept the loss with: klamm repair --execute\n";

/// Blocks.
pub(super) fn mark(
    log_dir: &Arc<LogDir>,
    partition: &TopicPartition,
    topic_id: TopicId,
) -> Result<Arc<PartitionDir>> {
    // Under another name until it is whole, since an empty directory would load as an empty log.
    let dir = PartitionDir::new(log_dir.clone(), "klamm-lost-0.unfinished-delete");
    dir.create(Some(topic_id))?;
    dir.storage().write(&dir.path().join(LOST), EXPLANATION.as_bytes(), SyncMode::Cached)?;
    dir.sync_name_and_topic_id()?;
    dir.sync()?;
    let marked = PartitionDir::new(log_dir.clone(), &partition.to_string());
    dir.storage().rename(dir.path(), marked.path())?;
    log_dir.sync()?;
    Ok(marked)
}

/// Compares the log directories that are here with the number that have been in use. If one is
/// gone, marks each only copy that no directory has. Blocks.
///
/// A directory that has never been in use, because it was added or was offline from the start, is no
/// sign of a loss. While a directory is offline, which may have the logs, the others only count.
pub(super) fn account_for_lost_dirs(
    dirs: &[Arc<LogDir>],
    only_copies: &BTreeMap<TopicPartition, TopicId>,
) -> Result<Vec<DamagedLog>> {
    let online = dirs.iter().filter(|dir| dir.is_online());
    let (new, used): (Vec<_>, Vec<_>) = online.partition(|dir| dir.checkpoints().dirs_used() == 0);
    let counts = DirCounts {
        configured: dirs.len(),
        new: new.len(),
        used: used.len(),
        recorded: used.iter().map(|dir| dir.checkpoints().dirs_used()).max(),
    };
    let lost =
        if counts.may_have_lost_one() { mark_missing(dirs, only_copies)? } else { Vec::new() };
    let dirs_used = counts.to_record(!only_copies.is_empty());
    // A crash in between can only raise a false alarm. With one new directory, this order avoids it.
    for dir in new.into_iter().chain(used) {
        if dir.checkpoints().dirs_used() != dirs_used {
            dir.checkpoints().set_dirs_used(dirs_used);
            dir.save_checkpoints()?;
        }
    }
    Ok(lost)
}

/// A broker's log directories. `new` and `used` count those that are online.
struct DirCounts {
    configured: usize,
    new: usize,
    used: usize,
    /// How many directories have been in use, as those in `used` have recorded it.
    recorded: Option<usize>,
}

impl DirCounts {
    fn are_all_online(&self) -> bool {
        self.new + self.used == self.configured
    }

    /// Where every directory is new, nothing shows that the broker has had no others.
    fn may_have_lost_one(&self) -> bool {
        self.are_all_online() && self.recorded.is_none_or(|recorded| recorded > self.used)
    }

    /// The count never falls while a directory is offline, since a loss is not yet ruled out.
    fn to_record(&self, has_only_copies: bool) -> usize {
        if self.are_all_online() {
            return self.configured;
        }
        match self.recorded {
            Some(recorded) => recorded + self.new,
            // The new directories may replace some that had only copies. Recording more directories
            // than the broker has makes it look for those copies once all are online.
            None if has_only_copies => self.configured + 1,
            None => self.new,
        }
    }
}

fn mark_missing(
    dirs: &[Arc<LogDir>],
    only_copies: &BTreeMap<TopicPartition, TopicId>,
) -> Result<Vec<DamagedLog>> {
    let mut lost = Vec::new();
    for (partition, &topic_id) in only_copies {
        if !dirs.iter().any(|dir| dir.checkpoints().contains(partition)) {
            let dir = mark(&dirs[0], partition, topic_id)?;
            dirs[0].checkpoints().register(partition, CheckpointOffsets::default())?;
            let cause = LogError::Lost(dir.path().to_owned());
            lost.push(DamagedLog::new(dir, partition.clone(), Some(topic_id), cause));
        }
    }
    Ok(lost)
}
