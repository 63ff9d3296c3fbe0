//! Notices at start-up that the store has been restored from a backup, and has that made safe.
//!
//! There are two signs: the tree lacks a write that this broker has seen, or a log has a later
//! leader epoch than the tree. The writes are kept in a file that is never synced, since it only
//! adds evidence.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_metadata::{Cluster, SeenWrites};
use klamm_node::Node;
use klamm_protocol::{BrokerId, LeaderEpoch};
use klamm_replication::Replicas;
use tracing::{debug, warn};

use crate::BrokerError;

const FILE_NAME: &str = "klamm-seen-writes";
/// The least time between two writes of the file.
const PAUSE: Duration = Duration::from_millis(250);

/// The file of the writes that this broker has seen.
pub(crate) struct SeenWritesFile(PathBuf);

impl SeenWritesFile {
    pub(crate) fn in_dir(log_dir: &Path) -> Self {
        Self(log_dir.join(FILE_NAME))
    }

    /// Notes a restore if the tree lacks one of the writes. Returns the highest leader epoch seen.
    pub(crate) async fn check(&self, node: &Node) -> Result<LeaderEpoch, BrokerError> {
        let path = self.0.clone();
        let data = blocking(move || fs::read(path)).await.unwrap_or_default();
        let seen = SeenWrites::decode(&data).unwrap_or_default();
        let image = node.cluster.image();
        // Without this broker's admission, the restore has been dealt with already.
        if image.has_admitted(node.id)
            && let Some(znode) = seen.lost_in(&image)
        {
            warn!("The store has been restored: this broker has seen a later write to {znode}");
            node.cluster.note_restore().await?;
        }
        Ok(seen.highest_epoch())
    }

    /// Never returns.
    pub(crate) async fn keep_up_to_date(self, cluster: Cluster, broker: BrokerId) {
        let mut saved = SeenWrites::default();
        loop {
            let (path, image) = (self.0.clone(), cluster.image());
            let current = image.clone();
            saved = blocking(move || {
                let seen = SeenWrites::of(&current, broker);
                if seen != saved
                    && let Err(error) = replace(&path, &seen.encode())
                {
                    debug!("Cannot write {path:?}: {error}");
                    return saved;
                }
                seen
            })
            .await;
            tokio::time::sleep(PAUSE).await;
            cluster.wait_for(|latest| !std::ptr::eq(latest, &*image)).await;
        }
    }
}

fn replace(path: &Path, data: &[u8]) -> io::Result<()> {
    let temporary = path.with_extension("tmp");
    fs::write(&temporary, data)?;
    fs::rename(temporary, path)
}

/// Compares the recovered logs with the tree, and finishes a restore that anyone has noted. It comes
/// before the broker registers, so no replica here has a role in a stale epoch.
pub(crate) async fn check_logs(
    node: &Node,
    replicas: &Replicas,
    highest_seen: LeaderEpoch,
) -> Result<(), BrokerError> {
    let cluster = &node.cluster;
    let id = node.id;
    let image = cluster.image();
    let epochs = replicas.last_epochs();
    let ahead = epochs.iter().filter(|&&(log, epoch)| image.is_behind_log(id, log, epoch)).count();
    if ahead > 0 {
        warn!("The store has been restored: {ahead} logs have later leader epochs than it has");
        cluster.note_restore().await?;
    }
    let used = epochs.iter().map(|&(_, epoch)| epoch).fold(highest_seen, LeaderEpoch::max);
    cluster.finish_restore(id, used).await?;
    Ok(())
}
