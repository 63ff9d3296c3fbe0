//! Which logs exist, and which of them are offline. It decides in memory, and queues the disk work.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_config::TopicConfig;
use klamm_log::{Log, LogDirs, LogError, Removal, Reopened, StoredLog};
use klamm_metadata::{ClusterImage, Topic};
use klamm_node::Node;
use klamm_protocol::{PartitionId, TopicId, TopicName, TopicPartition};

use super::jobs::{Done, Job, Jobs};
use crate::disk::directories::Directories;
use crate::disk::load::{removal_of_duplicate, topic_id_of};
use crate::index::ReplicaIndex;
use crate::replica::{LogInUse, Replica};

pub(super) struct Storage {
    node: Arc<Node>,
    index: Arc<ReplicaIndex>,
    directories: Arc<Directories>,
    jobs: Jobs,
    /// The topics whose logs have come or gone since the reconciler last asked.
    changed_topics: BTreeSet<TopicName>,
    /// Offline replicas that could serve again, once the controller has taken note of their absence.
    returning: BTreeSet<PartitionId>,
    /// The deleted topics whose logs are gone from here, and whose tombstones are not.
    cleared: BTreeSet<TopicId>,
    needs_retry: bool,
}

/// The queued work.
impl Storage {
    pub(super) fn new(
        node: Arc<Node>,
        index: Arc<ReplicaIndex>,
        directories: Arc<Directories>,
    ) -> Self {
        let (changed_topics, returning, cleared) = Default::default();
        let jobs = Jobs::new(directories.clone());
        Self {
            node,
            index,
            directories,
            jobs,
            changed_topics,
            returning,
            cleared,
            needs_retry: false,
        }
    }

    /// Waits for the queued work, except on disks that are slow. Says whether any has ended.
    pub(super) async fn finish_jobs(&mut self) -> bool {
        let mut has_any_ended = false;
        while let Some(done) = self.jobs.next_in_time().await {
            has_any_ended |= !done.finished.is_empty();
            self.take_in(done);
        }
        has_any_ended
    }

    /// Waits for work on a slow disk to end. Cancel-safe.
    pub(super) async fn finish_slow_job(&mut self) {
        let done = self.jobs.next().await;
        self.take_in(done);
    }

    fn take_in(&mut self, done: Done) {
        for (log, topic_id) in done.logs {
            if !self.dirs().is_online(log.dir()) {
                self.index.mark_offline((topic_id, log.partition().partition));
                continue;
            }
            self.index.request_sync(log.dir());
            self.index.add_stored(log, topic_id);
        }
        self.changed_topics.extend(done.finished.into_iter().map(|(name, _)| name.topic));
        self.needs_retry |= done.has_failed;
    }

    pub(super) fn take_changed_topics(&mut self) -> BTreeSet<TopicName> {
        std::mem::take(&mut self.changed_topics)
    }

    /// Whether something has failed since the last call, so that everything should be looked at
    /// again: a directory may have failed, or descriptors or space run out.
    pub(super) fn take_retry(&mut self) -> bool {
        std::mem::take(&mut self.needs_retry)
    }

    fn dirs(&self) -> &LogDirs {
        self.directories.log_dirs()
    }
}

/// Creating and removing logs.
impl Storage {
    /// `None` if the replica is offline, or has yet to be made. A log in a failed directory is
    /// never made again empty.
    pub(super) fn find_or_create(
        &mut self,
        image: &ClusterImage,
        topic: &Topic,
        index: i32,
        config: &Arc<TopicConfig>,
    ) -> Option<Arc<Replica>> {
        if let Some(replica) = self.index.of_topic_partition(topic, index) {
            return Some(replica);
        }
        let name = TopicPartition { topic: topic.name.clone(), partition: index };
        if let Some(namesake) = self.index.topic_id_of(&name).filter(|id| *id != topic.id) {
            let is_deleted = image.is_deleted(namesake);
            self.remove(&name, if is_deleted { Removal::Delete } else { Removal::SetAside })
                .ok()?;
        }
        if self.jobs.has_name(&name) || self.index.is_offline((topic.id, index)) {
            return None;
        }
        match (self.dirs().holder_of(&name), self.jobs.choose_dir(&self.node.config())) {
            (None, Some(dir)) => {
                let job = Job::Create(config.clone(), self.node.clock.now());
                self.jobs.add(dir, (name, topic.id), job);
            }
            // Every directory is offline, or an earlier log of this name is in one that is.
            _ => self.index.mark_offline((topic.id, index)),
        }
        None
    }

    /// Removes the log that has this name, whole or damaged. If it is in use, another pass follows
    /// when it is free.
    pub(super) fn remove(
        &mut self,
        name: &TopicPartition,
        removal: Removal,
    ) -> Result<(), LogInUse> {
        let Some(topic_id) = self.index.topic_id_of(name) else { return Ok(()) };
        let log = match self.index.by_name(&name.topic, name.partition) {
            Some(replica) => self.take(&replica)?.map(StoredLog::from),
            None => self.index.damaged().remove(name).map(|it| StoredLog::Damaged(it.log)),
        };
        self.returning.remove(&(topic_id, name.partition));
        self.index.mark_online((topic_id, name.partition));
        if let Some(log) = log {
            self.jobs.add(log.dir(), (name.clone(), topic_id), Job::Remove(log, removal));
        }
        Ok(())
    }

    fn take(&self, replica: &Arc<Replica>) -> Result<Option<Log>, LogInUse> {
        let log = replica.try_retire()?;
        self.index.remove(replica.name());
        Ok(log)
    }

    pub(super) fn retry_removals(&mut self) {
        self.jobs.retry_removals();
    }

    /// The topics that this broker is asked to delete and has not confirmed yet.
    pub(super) fn pending_deletions(&mut self, image: &ClusterImage) -> Vec<TopicId> {
        self.cleared.retain(|id| image.is_deleted(*id));
        image.deletions_awaiting(self.node.id).filter(|id| !self.cleared.contains(id)).collect()
    }

    /// Lets the tombstones go, unless a log of theirs may be left on disk.
    pub(super) fn confirm(&mut self, mut deleted: Vec<TopicId>) {
        // The pass after their jobs finds the other topics pending again.
        deleted.retain(|id| !self.jobs.may_hold(*id));
        self.cleared.extend(&deleted);
        self.index.forget_offline(&self.cleared);
        if deleted.is_empty() || self.dirs().has_offline() {
            return;
        }
        let (cluster, broker) = (self.node.cluster.clone(), self.node.id);
        self.node.supervisor.spawn_job("confirmation of deletions", async move {
            // If the store is closed first, the next start confirms them.
            let _ = cluster.confirm_deleted(&deleted, broker).await;
        });
    }
}

/// Replicas that go offline, and come back.
impl Storage {
    /// Gives up a replica whose log or directory has failed, and leaves its files alone.
    pub(super) fn take_offline(&mut self, replica: &Arc<Replica>) {
        self.index.mark_offline(replica.id());
        self.returning.remove(&replica.id());
        if !self.dirs().is_online(replica.dir()) {
            self.index.remove(replica.name());
            replica.abandon();
        } else if let Ok(Some(log)) = self.take(replica) {
            let (dir, cause) = (log.dir(), replica.take_damage().unwrap_or(LogError::Closed));
            let name = (replica.name().clone(), replica.topic_id());
            self.jobs.add(dir, name, Job::Withdraw(log.into(), cause));
        }
    }

    /// Takes in the logs that have been healed, and those of directories that work again. Says
    /// whether there was such a directory.
    pub(super) fn take_in_returning(&mut self, image: &ClusterImage) -> bool {
        for replica in self.index.damaged().all() {
            if !self.dirs().is_online(replica.log.dir()) {
                self.index.damaged().remove(replica.log.partition());
            }
        }
        for (damaged, log) in self.index.damaged().take_healed() {
            let topic_id = log.topic_id().unwrap_or(damaged.topic_id);
            self.returning.insert(damaged.id());
            self.index.add_stored(log.into(), topic_id);
        }
        let reopened = self.directories.take_reopened();
        let has_reopened = !reopened.is_empty();
        reopened.into_iter().for_each(|dir| self.bring_online(dir, image));
        has_reopened
    }

    fn bring_online(&mut self, reopened: Reopened, image: &ClusterImage) {
        let is_complete = reopened.is_complete();
        for log in self.directories.bring_online(reopened).into_stored() {
            let name = log.partition().clone();
            if self.index.damaged().get(&name).is_some_and(|other| other.log.is_lost()) {
                let _ = self.remove(&name, Removal::Delete);
            }
            let topic_id = topic_id_of(&log, image);
            let Some(topic_id) = topic_id.filter(|_| self.index.topic_id_of(&name).is_none())
            else {
                let (dir, removal) = (log.dir(), removal_of_duplicate(&log, image));
                let topic_id = topic_id.unwrap_or(TopicId(Default::default()));
                self.jobs.add(dir, (name, topic_id), Job::Remove(log, removal));
                continue;
            };
            let id = (topic_id, name.partition);
            self.index.mark_offline(id);
            if !is_complete(id) {
                self.index.mark_incomplete(id);
            }
            if let StoredLog::Whole(_) = log {
                self.returning.insert(id);
            }
            self.index.add_stored(log, topic_id);
        }
        // The directory may have had logs of topics that were deleted meanwhile.
        self.cleared.clear();
        if !self.dirs().has_offline() {
            self.replace_missing_logs(image);
        }
    }

    /// No directory is offline, so a replica that still has no log starts again with an empty one.
    fn replace_missing_logs(&mut self, image: &ClusterImage) {
        for id @ (topic_id, index) in self.index.offline() {
            let name =
                image.topic_by_id(topic_id).map(|it| TopicPartition::new(it.name.clone(), index));
            let is_held = |name: &TopicPartition| {
                self.index.topic_id_of(name) == Some(topic_id) || self.jobs.has(name, topic_id)
            };
            if !name.as_ref().is_some_and(is_held) {
                self.index.mark_incomplete(id);
                self.returning.insert(id);
            }
        }
    }

    /// Lets the replicas serve whose absence the controller has acted on.
    pub(super) fn release_returning(&mut self, image: &ClusterImage) {
        for id in self.returning.extract_if(.., |id| self.index.is_out_of_service(image, *id)) {
            self.index.mark_online(id);
            self.changed_topics.extend(image.topic_by_id(id.0).map(|topic| topic.name.clone()));
        }
    }
}
