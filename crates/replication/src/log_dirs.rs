//! Which log directory holds each replica.

use klamm_log::{DirId, DirStatus};
use klamm_protocol::TopicPartition;

use crate::Replicas;
use crate::host::blocking;

pub struct DirUsage {
    pub status: DirStatus,
    /// In order of partition.
    pub logs: Vec<LogUsage>,
}

pub struct LogUsage {
    pub partition: TopicPartition,
    pub dir: DirId,
    pub size: u64,
    /// For a copy on its way to this directory: how many offsets it is behind.
    pub lag: Option<i64>,
}

impl Replicas {
    pub async fn describe_log_dirs(
        &self,
        is_wanted: impl Fn(&TopicPartition) -> bool,
    ) -> Vec<DirUsage> {
        let dirs = self.host.dirs.clone();
        let statuses = blocking(move || dirs.describe()).await;
        let mut dirs: Vec<_> =
            statuses.into_iter().map(|status| DirUsage { status, logs: Vec::new() }).collect();
        let replicas = self.all().into_iter().filter(|replica| is_wanted(replica.partition()));
        for log in replicas.flat_map(|replica| replica.usage()) {
            let dir = dirs.iter_mut().find(|dir| dir.status.id == log.dir);
            if let Some(dir) = dir.filter(|dir| dir.status.capacity.is_some()) {
                dir.logs.push(log);
            }
        }
        dirs
    }
}
