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

/// If a log directory is new, or the broker has had more of them, marks each only copy that none of
/// `dirs` has. It does nothing while one is offline, which may have the logs. Blocks.
pub(super) fn account_for_lost_dirs(
    dirs: &[Arc<LogDir>],
    only_copies: &BTreeMap<TopicPartition, TopicId>,
) -> Result<Vec<DamagedLog>> {
    let counts = || dirs.iter().map(|dir| dir.checkpoints().dir_count());
    if dirs.iter().any(|dir| !dir.is_online()) || counts().all(|count| count == dirs.len()) {
        return Ok(Vec::new());
    }
    let mut lost = Vec::new();
    if counts().any(|count| count == 0 || count > dirs.len()) {
        for (partition, &topic_id) in only_copies {
            if !dirs.iter().any(|dir| dir.checkpoints().contains(partition)) {
                let dir = mark(&dirs[0], partition, topic_id)?;
                dirs[0].checkpoints().register(partition, CheckpointOffsets::default())?;
                let cause = LogError::Lost(dir.path().to_owned());
                lost.push(DamagedLog::new(dir, partition.clone(), Some(topic_id), cause));
            }
        }
    }
    for dir in dirs {
        dir.checkpoints().set_dir_count(dirs.len());
        dir.save_checkpoints()?;
    }
    Ok(lost)
}
