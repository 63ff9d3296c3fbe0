//! A log directory's syncer: the task that syncs the directory's journal.
//!
//! One sync runs at a time, and all the writes that come during it share the next, whichever
//! partitions and connections they are of.

use std::sync::Arc;

use klamm_blocking::blocking;
use klamm_log::DirId;
use klamm_node::Supervisor;
use klamm_partition::Event;
use tokio::sync::mpsc;

use super::directories::Directories;
use crate::replica::SyncRequest;

pub(crate) async fn run(
    dir: DirId,
    directories: Arc<Directories>,
    supervisor: Supervisor,
    mut requests: mpsc::UnboundedReceiver<SyncRequest>,
) {
    let mut waiting = Vec::new();
    while requests.recv_many(&mut waiting, usize::MAX).await > 0 {
        let log_dirs = directories.log_dirs().clone();
        let synced = blocking(move || log_dirs.sync_journal(dir)).await;
        for (replica, mark) in waiting.drain(..).flatten() {
            replica.handle(if synced.is_ok() {
                Event::JournalSynced(mark)
            } else {
                Event::JournalFailed
            });
        }
        // A sync that fails has taken its directory offline, so the reconciler has work to do.
        let directories = directories.clone();
        match synced {
            Ok(None) => {}
            Ok(Some(recycle)) => supervisor.spawn_job("recycling of a journal file", async move {
                if blocking(move || recycle.run()).await.is_err() {
                    directories.notify_changed();
                }
            }),
            Err(_) => directories.notify_changed(),
        }
    }
}
