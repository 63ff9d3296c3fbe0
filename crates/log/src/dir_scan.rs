//! Says whose a log directory is and which logs it has, without locking or changing it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_protocol::{BrokerId, TopicId, TopicPartition};

use crate::dir::{DirId, DirLimits, Identity, LogDir};
use crate::disk::Disk;
use crate::error::{LogError, Result};
use crate::partition_dir::PartitionDir;
use crate::storage::Storage;
use crate::storage::names::{DirSuffix, FileKind, PARTITION_METADATA, parse_dir_name};

pub struct DirScan {
    pub cluster_id: Option<String>,
    pub broker_id: Option<BrokerId>,
    pub logs: Vec<FoundLog>,
}

pub struct FoundLog {
    pub partition: TopicPartition,
    pub topic_id: Option<TopicId>,
    /// Where the topic id is kept.
    pub id_file: PathBuf,
}

/// Blocks. Logs that are being deleted or were set aside are left out. A partition that is being
/// moved between the directories is listed twice.
pub fn scan_dirs(disk: Arc<dyn Disk>, paths: &[PathBuf]) -> Result<DirScan> {
    let storage = Arc::new(Storage::new(disk, 1));
    let (mut identity, mut logs) = (Identity::default(), Vec::new());
    for (index, path) in paths.iter().enumerate() {
        let found = Identity::read(&storage, path)?;
        found.check(&identity, path)?;
        if found.broker_id.is_none() {
            let reason = "it has no meta.properties. Mount its disk, or take it out of log.dirs";
            return Err(LogError::Malformed { path: path.clone(), reason: reason.into() });
        }
        identity = found.or(identity);
        let limits = DirLimits::default();
        let log_dir = Arc::new(LogDir::new(DirId(index), path.clone(), storage.clone(), limits));
        for entry in storage.list(path)?.into_iter().filter(|entry| entry.is_dir) {
            let Some((partition, None | Some(DirSuffix::Future))) = parse_dir_name(&entry.name)
            else {
                continue;
            };
            let dir = PartitionDir::new(log_dir.clone(), &entry.name);
            let topic_id = dir.read_topic_id()?;
            if topic_id.is_some() || has_segment(&storage, dir.path())? {
                let id_file = dir.path().join(PARTITION_METADATA);
                logs.push(FoundLog { partition, topic_id, id_file });
            }
        }
    }
    Ok(DirScan { cluster_id: identity.cluster_id, broker_id: identity.broker_id, logs })
}

fn has_segment(storage: &Storage, dir: &Path) -> Result<bool> {
    let files = storage.list(dir)?;
    Ok(files.iter().any(|file| matches!(FileKind::parse(&file.name), Some((FileKind::Log, _)))))
}
