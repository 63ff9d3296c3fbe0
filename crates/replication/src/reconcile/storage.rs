//! Which logs exist: creates, deletes and sets them aside. Everything here may block.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_config::TopicConfig;
use klamm_log::{Log, LogError};
use klamm_metadata::{ClusterImage, Topic};
use klamm_protocol::{TopicId, TopicPartition};

use crate::host::Host;
use crate::{Replica, Replicas};

pub(super) struct Storage {
    host: Arc<Host>,
    replicas: Arc<Replicas>,
    /// The deleted topics whose logs are gone from here, and whose tombstones are not.
    cleared: BTreeSet<TopicId>,
    /// Logs that failed in a directory that works. They are kept so that they can be deleted.
    failed: RefCell<Vec<Log>>,
    pub(super) needs_retry: Cell<bool>,
}

impl Storage {
    pub(super) fn new(replicas: Arc<Replicas>) -> Self {
        Self {
            host: replicas.host.clone(),
            replicas,
            cleared: BTreeSet::new(),
            failed: RefCell::default(),
            needs_retry: Cell::new(false),
        }
    }

    /// Logs are matched by topic id: one of the same name may be of a topic since deleted.
    pub(super) fn find(&self, topic: &Topic, index: i32) -> Option<Arc<Replica>> {
        self.replicas
            .index
            .read()
            .get(&topic.name, index)
            .filter(|it| it.topic_id() == topic.id)
            .cloned()
    }

    /// `None` if the replica is offline. A log in a failed directory is never made again empty.
    pub(super) fn find_or_create(
        &self,
        image: &ClusterImage,
        topic: &Topic,
        index: i32,
        config: &Arc<TopicConfig>,
    ) -> Option<Arc<Replica>> {
        let existing = self.replicas.index.read().get(&topic.name, index).cloned();
        match existing {
            Some(replica) if replica.topic_id() == topic.id => return Some(replica),
            Some(namesake) if image.is_deleted(namesake.topic_id()) => self.delete(&[namesake]),
            Some(namesake) => self.set_aside(&namesake),
            None => {}
        }
        if !self.host.dirs.has_online() {
            self.replicas.index.write().offline.insert((topic.id, index));
        }
        if self.replicas.index.read().offline.contains(&(topic.id, index)) {
            return None;
        }
        let partition = TopicPartition { topic: topic.name.clone(), partition: index };
        match self.host.dirs.create(partition, topic.id, config.clone(), self.host.clock.now()) {
            Ok(log) => Some(self.replicas.index.write().add(self.host.clone(), log, topic.id)),
            Err(error) => {
                tracing::error!("Cannot create the log of {}-{index}: {error}", topic.name);
                if matches!(error, LogError::Exists { .. }) {
                    // An earlier log that could not be removed keeps the name until a restart.
                    self.replicas.index.write().offline.insert((topic.id, index));
                } else {
                    self.retry_later();
                }
                None
            }
        }
    }

    /// Gives up a replica whose log or directory has failed, and leaves its files alone.
    pub(super) fn lose(&self, replica: &Replica) {
        self.replicas.index.write().offline.insert(replica.key());
        let log = self.take(replica).filter(|log| self.host.dirs.is_online(log.dir()));
        self.failed.borrow_mut().extend(log);
    }

    pub(super) fn delete(&self, replicas: &[Arc<Replica>]) {
        self.delete_logs(replicas.iter().filter_map(|replica| self.take(replica)).collect());
    }

    fn delete_logs(&self, logs: Vec<Log>) {
        if let Err(error) = self.host.dirs.delete_all(logs) {
            tracing::error!("Cannot delete logs that are no longer wanted: {error}");
            self.retry_later();
        }
    }

    fn set_aside(&self, replica: &Replica) {
        if let Some(Err(error)) = self.take(replica).map(|log| self.host.dirs.set_aside(log)) {
            tracing::error!("Cannot set aside an earlier log of {}: {error}", replica.partition());
            self.retry_later();
        }
    }

    /// Asks for a pass over everything: a directory may have failed, or descriptors run out.
    fn retry_later(&self) {
        self.needs_retry.set(true);
    }

    fn take(&self, replica: &Replica) -> Option<Log> {
        self.replicas.index.write().remove(replica.partition());
        replica.retire()
    }

    /// The topics that this broker is newly asked to delete, if there are any. First carries on
    /// with the removals that failed earlier, and deletes the failed logs of deleted topics.
    pub(super) fn new_deletions(&mut self, image: &ClusterImage) -> Option<Vec<TopicId>> {
        let is_deleted = |log: &mut Log| log.topic_id().is_some_and(|id| image.is_deleted(id));
        let failed = self.failed.get_mut().extract_if(.., is_deleted).collect();
        self.delete_logs(failed);
        self.cleared.retain(|id| image.is_deleted(*id));
        let new: Vec<_> =
            image.deletions_awaiting(self.host.id).filter(|id| self.cleared.insert(*id)).collect();
        (!new.is_empty()).then_some(new)
    }

    /// Lets the tombstones go, unless a log of theirs may be left on disk.
    pub(super) fn confirm(&mut self, deleted: Vec<TopicId>) {
        if self.host.dirs.has_unfinished_removals() {
            // The pass that retries the removals then finds these topics new again.
            self.cleared.retain(|id| !deleted.contains(id));
            return;
        }
        self.replicas.index.write().offline.retain(|(id, _)| !self.cleared.contains(id));
        if self.host.dirs.has_offline() {
            return;
        }
        let (cluster, broker) = (self.host.cluster.clone(), self.host.id);
        tokio::spawn(async move {
            // If the store is closed first, the next start confirms them.
            let _ = cluster.confirm_deleted(&deleted, broker).await;
        });
    }
}
