//! Which logs exist: creates, deletes and sets them aside. Everything here may block.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_config::TopicConfig;
use klamm_log::{Log, LogDirs, LogError};
use klamm_metadata::{ClusterImage, Topic};
use klamm_node::Node;
use klamm_protocol::{TopicId, TopicPartition};

use crate::disk::directories::Directories;
use crate::index::ReplicaIndex;
use crate::replica::{LogInUse, Replica};

pub(super) struct Storage {
    node: Arc<Node>,
    index: Arc<ReplicaIndex>,
    dirs: Arc<LogDirs>,
    /// The deleted topics whose logs are gone from here, and whose tombstones are not.
    cleared: BTreeSet<TopicId>,
    /// Logs that failed in a directory that works. They are kept so that they can be deleted.
    failed: Vec<Log>,
    needs_retry: bool,
}

impl Storage {
    pub(super) fn new(node: Arc<Node>, index: Arc<ReplicaIndex>, dirs: &Directories) -> Self {
        let dirs = dirs.log_dirs().clone();
        Self { node, index, dirs, cleared: BTreeSet::new(), failed: Vec::new(), needs_retry: false }
    }

    /// Whether something has failed since the last call, so that everything should be looked at
    /// again: a directory may have failed, or descriptors run out.
    pub(super) fn take_retry(&mut self) -> bool {
        std::mem::take(&mut self.needs_retry)
    }

    /// `None` if the replica is offline, or cannot be made yet. A log in a failed directory is
    /// never made again empty.
    pub(super) fn find_or_create(
        &mut self,
        image: &ClusterImage,
        topic: &Topic,
        index: i32,
        config: &Arc<TopicConfig>,
    ) -> Option<Arc<Replica>> {
        match self.index.by_name(&topic.name, index) {
            Some(replica) if replica.topic_id() == topic.id => return Some(replica),
            Some(namesake) if image.is_deleted(namesake.topic_id()) => {
                self.delete(&[namesake]).ok()?;
            }
            Some(namesake) => self.set_aside(&namesake).ok()?,
            None => {}
        }
        if !self.dirs.has_online() {
            self.index.mark_offline((topic.id, index));
        }
        if self.index.is_offline((topic.id, index)) {
            return None;
        }
        let partition = TopicPartition { topic: topic.name.clone(), partition: index };
        match self.dirs.create(partition, topic.id, config.clone(), self.node.clock.now()) {
            Ok(log) => {
                self.index.request_sync(log.dir());
                Some(self.index.add(log, topic.id))
            }
            Err(error) => {
                tracing::error!("Cannot create the log of {}-{index}: {error}", topic.name);
                if matches!(error, LogError::Exists { .. }) {
                    // An earlier log that could not be removed keeps the name until a restart.
                    self.index.mark_offline((topic.id, index));
                } else {
                    self.needs_retry = true;
                }
                None
            }
        }
    }

    /// Gives up a replica whose log or directory has failed, and leaves its files alone.
    pub(super) fn take_offline(&mut self, replica: &Arc<Replica>) {
        self.index.mark_offline(replica.id());
        if !self.dirs.is_online(replica.dir()) {
            self.index.remove(replica.name());
            replica.abandon();
        } else if let Ok(log) = self.take(replica) {
            self.failed.extend(log);
        }
    }

    /// Deletes the logs that are not in use. Another pass follows when the others are free.
    pub(super) fn delete(&mut self, replicas: &[Arc<Replica>]) -> Result<(), LogInUse> {
        let (mut logs, mut outcome) = (Vec::new(), Ok(()));
        for replica in replicas {
            match self.take(replica) {
                Ok(log) => logs.extend(log),
                Err(in_use) => outcome = Err(in_use),
            }
        }
        self.delete_logs(logs);
        outcome
    }

    fn delete_logs(&mut self, logs: Vec<Log>) {
        if let Err(error) = self.dirs.delete_all(logs) {
            tracing::error!("Cannot delete logs that are no longer wanted: {error}");
            self.needs_retry = true;
        }
    }

    fn set_aside(&mut self, replica: &Arc<Replica>) -> Result<(), LogInUse> {
        if let Some(Err(error)) = self.take(replica)?.map(|log| self.dirs.set_aside(log)) {
            tracing::error!("Cannot set aside an earlier log of {}: {error}", replica.name());
            self.needs_retry = true;
        }
        Ok(())
    }

    fn take(&self, replica: &Arc<Replica>) -> Result<Option<Log>, LogInUse> {
        let log = replica.try_retire()?;
        self.index.remove(replica.name());
        Ok(log)
    }

    /// The topics that this broker is asked to delete and has not confirmed yet. First carries on
    /// with the removals that failed earlier, and deletes the failed logs of deleted topics.
    pub(super) fn pending_deletions(&mut self, image: &ClusterImage) -> Vec<TopicId> {
        let is_deleted = |log: &mut Log| log.topic_id().is_some_and(|id| image.is_deleted(id));
        let failed = self.failed.extract_if(.., is_deleted).collect();
        self.delete_logs(failed);
        self.cleared.retain(|id| image.is_deleted(*id));
        image.deletions_awaiting(self.node.id).filter(|id| !self.cleared.contains(id)).collect()
    }

    /// Lets the tombstones go, unless a log of theirs may be left on disk.
    pub(super) fn confirm(&mut self, deleted: Vec<TopicId>) {
        if self.dirs.has_unfinished_removals() {
            // The pass that retries the removals finds these topics pending again.
            return;
        }
        self.cleared.extend(&deleted);
        self.index.forget_offline(&self.cleared);
        if self.dirs.has_offline() {
            return;
        }
        let (cluster, broker) = (self.node.cluster.clone(), self.node.id);
        self.node.supervisor.spawn_job("confirmation of deletions", async move {
            // If the store is closed first, the next start confirms them.
            let _ = cluster.confirm_deleted(&deleted, broker).await;
        });
    }
}
