//! Finds the replicas on this broker, and knows which image they match.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use klamm_log::{DirId, Log, StoredLog};
use klamm_metadata::{Cluster, ClusterImage, Topic};
use klamm_partition::Role;
use klamm_protocol::{PartitionId, TopicId, TopicName, TopicPartition};
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::error::ReplicaError;
use crate::heal::damaged::{DamagedReplica, DamagedReplicas};
use crate::key::{PartitionKey, TopicKey};
use crate::replica::{Replica, ReplicaContext};

/// How long a request waits for the replicas to match the image, before it is refused instead.
const MAX_SETTLE: Duration = Duration::from_secs(5);

pub(crate) struct ReplicaIndex {
    context: Arc<ReplicaContext>,
    /// Every whole log on this broker, by the name of its directory.
    topics: RwLock<BTreeMap<TopicName, BTreeMap<i32, Arc<Replica>>>>,
    damaged: DamagedReplicas,
    /// The replicas that belong here, and are damaged or in a directory that has failed.
    offline: RwLock<BTreeSet<PartitionId>>,
    /// Those of them that may lack records when they are back.
    incomplete: RwLock<BTreeSet<PartitionId>>,
    /// The image that the replicas match.
    applied: watch::Sender<Arc<ClusterImage>>,
}

impl ReplicaIndex {
    pub(crate) fn new(context: Arc<ReplicaContext>) -> Self {
        let (topics, damaged, offline, incomplete, applied) = Default::default();
        Self { context, topics, damaged, offline, incomplete, applied }
    }

    /// A replica that leads or follows, or the reason to give a client why there is none.
    pub(crate) fn get(&self, topic: &TopicKey, index: i32) -> Result<Arc<Replica>, ReplicaError> {
        match self.by_key(topic, index) {
            Some(replica) if replica.role() != Role::Unassigned => Ok(replica),
            _ => Err(self.explain_absence(topic, index)),
        }
    }

    /// The log that has this name, which may be of a topic that has been deleted since.
    pub(crate) fn by_name(&self, topic: &str, index: i32) -> Option<Arc<Replica>> {
        self.topics.read().get(topic)?.get(&index).cloned()
    }

    /// Matches by topic id as well as by name.
    pub(crate) fn of_topic_partition(&self, topic: &Topic, index: i32) -> Option<Arc<Replica>> {
        self.by_name(&topic.name, index).filter(|replica| replica.topic_id() == topic.id)
    }

    pub(crate) fn all(&self) -> Vec<Arc<Replica>> {
        self.topics.read().values().flat_map(BTreeMap::values).cloned().collect()
    }

    pub(crate) fn all_named(&self, topic: &str) -> Vec<Arc<Replica>> {
        self.topics.read().get(topic).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    pub(crate) fn damaged(&self) -> &DamagedReplicas {
        &self.damaged
    }

    pub(crate) fn damaged_by_key(&self, key: &PartitionKey) -> Option<DamagedReplica> {
        let image = self.cluster().image();
        let topic = key.topic.find_in(&image).ok()?;
        let damaged = self.damaged.get(&TopicPartition::new(topic.name.clone(), key.partition));
        damaged.filter(|replica| replica.topic_id == topic.id)
    }

    /// The topic of the log that has this name, whole or damaged.
    pub(crate) fn topic_id_of(&self, name: &TopicPartition) -> Option<TopicId> {
        let whole = self.by_name(&name.topic, name.partition).map(|replica| replica.topic_id());
        whole.or_else(|| self.damaged.get(name).map(|replica| replica.topic_id))
    }

    /// Makes a replica of a log. That of a damaged log is offline.
    pub(crate) fn add_stored(&self, log: StoredLog, topic_id: TopicId) {
        match log {
            StoredLog::Whole(log) => self.add(*log, topic_id),
            StoredLog::Damaged(log) => {
                let replica = DamagedReplica::new(log, topic_id);
                self.mark_offline(replica.id());
                self.damaged.add(replica);
            }
        }
    }

    fn add(&self, log: Log, topic_id: TopicId) {
        let TopicPartition { topic, partition } = log.partition().clone();
        let mut topics = self.topics.write();
        let siblings = topics.entry(topic).or_default();
        let traffic = siblings.values().next().map(|it| it.traffic().clone()).unwrap_or_default();
        let replica = Replica::new(self.context.clone(), log, topic_id, traffic);
        siblings.insert(partition, replica);
    }

    /// Has a directory's journal synced soon, for an entry that no write waits for.
    pub(crate) fn request_sync(&self, dir: DirId) {
        self.context.request_sync(dir, None);
    }

    pub(crate) fn remove(&self, name: &TopicPartition) {
        let mut topics = self.topics.write();
        let Some(partitions) = topics.get_mut(&name.topic) else { return };
        partitions.remove(&name.partition);
        if partitions.is_empty() {
            topics.remove(&name.topic);
        }
    }

    pub(crate) fn offline(&self) -> BTreeSet<PartitionId> {
        self.offline.read().clone()
    }

    pub(crate) fn is_offline(&self, partition: PartitionId) -> bool {
        self.offline.read().contains(&partition)
    }

    pub(crate) fn mark_offline(&self, partition: PartitionId) {
        self.offline.write().insert(partition);
    }

    pub(crate) fn mark_online(&self, partition: PartitionId) {
        self.offline.write().remove(&partition);
        self.incomplete.write().remove(&partition);
    }

    pub(crate) fn incomplete(&self) -> BTreeSet<PartitionId> {
        self.incomplete.read().clone()
    }

    /// Says whether that is news.
    pub(crate) fn mark_incomplete(&self, partition: PartitionId) -> bool {
        self.incomplete.write().insert(partition)
    }

    pub(crate) fn forget_offline(&self, deleted: &BTreeSet<TopicId>) {
        for partitions in [&self.offline, &self.incomplete] {
            partitions.write().retain(|(topic_id, _)| !deleted.contains(topic_id));
        }
    }

    /// Whether the controller has acted on a replica being offline, and on its being incomplete if
    /// it is. From then on it gets a role only as what it now is.
    pub(crate) fn is_out_of_service(&self, image: &ClusterImage, id: PartitionId) -> bool {
        let (own, (topic_id, index)) = (self.context.node.id, id);
        let partition = image.topic_by_id(topic_id).and_then(|topic| topic.partition(index));
        let Some((partition, state)) = partition.and_then(|it| Some((it, it.state.as_ref()?)))
        else {
            return true;
        };
        let is_reported = image.broker(own).is_some_and(|it| it.is_offline(topic_id, index));
        let is_in_sync = state.leader.is_some() && state.isr.contains(&own);
        // An only replica is as complete as any there is.
        let is_wrongly_eligible = self.incomplete.read().contains(&id)
            && state.eligible.contains(&own)
            && partition.replicas != [own];
        is_reported && !is_in_sync && !is_wrongly_eligible
    }

    pub(crate) fn set_applied(&self, image: Arc<ClusterImage>) {
        self.applied.send_replace(image);
    }

    pub(crate) fn watch_applied(&self) -> watch::Receiver<Arc<ClusterImage>> {
        self.applied.subscribe()
    }

    /// Gives this broker the chance to learn of the partitions that a request names and that it
    /// does not lead, so that a client that heard of them first is not refused.
    pub(crate) fn catch_up_for<'a>(
        &self,
        partitions: impl Iterator<Item = (&'a TopicKey, i32)>,
    ) -> OptionFuture<BoxFuture<'_, ()>> {
        let (mut all_led, mut all_known) = (true, true);
        for (topic, index) in partitions {
            if !self.by_key(topic, index).is_some_and(|replica| replica.role().is_leader()) {
                let image = self.cluster().image();
                let known = topic.find_in(&image).ok().and_then(|topic| topic.partition(index));
                all_known &= known.is_some_and(|partition| partition.state.is_some());
                all_led = false;
            }
        }
        let catch_up = async move {
            if !all_known {
                self.cluster().catch_up().await;
            }
            self.settle().await;
        };
        (!all_led).then(|| catch_up.boxed()).into()
    }

    /// Waits, within a bound, for the replicas to match an image no older than this call.
    pub(crate) async fn settle(&self) {
        let is_current = || Arc::ptr_eq(&self.applied.borrow(), &self.cluster().image());
        // Subscribing costs a lock, which most calls can do without.
        if is_current() {
            return;
        }
        let mut applied = self.applied.subscribe();
        // The reconciler's present pass may be of an older image, but the one after it cannot be.
        let two_passes = async {
            for _ in 0..2 {
                if !is_current() {
                    let _ = applied.changed().await;
                }
            }
        };
        let _ = timeout(MAX_SETTLE, two_passes).await;
    }

    fn cluster(&self) -> &Cluster {
        &self.context.node.cluster
    }

    fn by_key(&self, topic: &TopicKey, index: i32) -> Option<Arc<Replica>> {
        match topic {
            TopicKey::Name(name) => self.by_name(name, index),
            TopicKey::Id(id) => {
                self.of_topic_partition(self.cluster().image().topic_by_id(*id)?, index)
            }
        }
    }

    fn explain_absence(&self, topic: &TopicKey, index: i32) -> ReplicaError {
        match topic.find_in(&self.cluster().image()) {
            Err(unknown) => unknown,
            Ok(topic) if topic.partition(index).is_none() => ReplicaError::UnknownPartition,
            Ok(topic) if self.is_offline((topic.id, index)) => ReplicaError::Offline,
            Ok(_) => ReplicaError::NotLeaderOrFollower,
        }
    }
}
