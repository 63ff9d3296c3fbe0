//! The replicas on this broker, as requests find them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use klamm_config::{BrokerConfig, ReplicaSelector};
use klamm_connection::{Peer, PeerError};
use klamm_log::LogDirs;
use klamm_metadata::ClusterImage;
use klamm_protocol::{BrokerId, Offset};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout, timeout_at};

use crate::fetch::SessionCache;
use crate::host::Host;
use crate::index::Index;
use crate::log_dirs::Moves;
use crate::replica::Duty;
use crate::{PartitionKey, Replica, ReplicaError, TopicKey};

/// How many batches may be decompressed off the reactor at once, each into memory of its own.
const HEAVY_VALIDATIONS: usize = 2;
/// How long a request waits for the replicas to match the image, before it is refused instead.
const MAX_SETTLE: Duration = Duration::from_secs(5);

pub struct Replicas {
    pub(crate) host: Arc<Host>,
    pub(crate) sessions: Mutex<SessionCache>,
    pub(crate) heavy_validations: Arc<Semaphore>,
    pub(crate) huge_validations: Arc<Semaphore>,
    pub(crate) index: RwLock<Index>,
    /// The image that the replicas match.
    pub(crate) applied: watch::Sender<Arc<ClusterImage>>,
    /// Held while the checkpoint files are written.
    pub(crate) checkpointing: tokio::sync::Mutex<()>,
    pub(crate) moves: Moves,
}

impl Replicas {
    pub(crate) fn new(host: Arc<Host>) -> Self {
        Self {
            sessions: Mutex::new(SessionCache::new(host.cluster.rng())),
            heavy_validations: Arc::new(Semaphore::new(HEAVY_VALIDATIONS)),
            huge_validations: Arc::new(Semaphore::new(1)),
            index: RwLock::default(),
            applied: watch::Sender::default(),
            checkpointing: <_>::default(),
            moves: Moves::default(),
            host,
        }
    }

    /// The broker's settings, dynamic ones included.
    pub fn config(&self) -> Arc<BrokerConfig> {
        self.host.config()
    }

    pub fn dirs(&self) -> &Arc<LogDirs> {
        &self.host.dirs
    }

    /// Opens a connection to another broker.
    pub async fn connect(&self, broker: BrokerId) -> Result<Peer, PeerError> {
        self.host.connect(broker).await
    }

    /// A replica that leads or follows.
    pub fn get(&self, topic: &TopicKey, partition: i32) -> Result<Arc<Replica>, ReplicaError> {
        match self.find(topic, partition) {
            Some(replica) if replica.duty() != Duty::Idle => Ok(replica),
            _ => Err(self.explain_absence(topic, partition)),
        }
    }

    pub(crate) fn all(&self) -> Vec<Arc<Replica>> {
        self.index.read().all()
    }

    /// Gives this broker the chance to learn of the partitions that a request names and that it
    /// does not lead, so that a client that heard of them first is not refused.
    pub fn catch_up_for<'a>(
        &self,
        partitions: impl Iterator<Item = (&'a TopicKey, i32)>,
    ) -> OptionFuture<BoxFuture<'_, ()>> {
        let (mut all_led, mut all_known) = (true, true);
        for (topic, partition) in partitions {
            if !self.find(topic, partition).is_some_and(|it| matches!(it.duty(), Duty::Lead(_))) {
                let image = self.host.cluster.image();
                let known = topic.find_in(&image).ok().and_then(|topic| topic.partition(partition));
                all_known &= known.is_some_and(|partition| partition.state.is_some());
                all_led = false;
            }
        }
        let catch_up = async move {
            if !all_known {
                self.host.cluster.catch_up().await;
            }
            self.settle().await;
        };
        (!all_led).then(|| catch_up.boxed()).into()
    }

    /// Waits, within a bound, for the replicas to match an image no older than this call.
    pub async fn settle(&self) {
        let is_current = || Arc::ptr_eq(&self.applied.borrow(), &self.host.cluster.image());
        // Subscribing costs a lock, which most calls can do without.
        let subscribed = (!is_current()).then(|| self.applied.subscribe());
        let Some(mut applied) = subscribed.filter(|_| !is_current()) else { return };
        // The pass under way may be of an older image, but the one after it cannot be.
        let _ = timeout(MAX_SETTLE, async {
            let _ = applied.changed().await;
            if !is_current() {
                let _ = applied.changed().await;
            }
        })
        .await;
    }

    /// Deletes the records before each offset, and gives each partition's low watermark.
    pub async fn delete_records(
        &self,
        cuts: Vec<(PartitionKey, Option<Offset>)>,
        limit: Duration,
    ) -> Vec<Result<Offset, ReplicaError>> {
        let deadline = Instant::now() + limit;
        self.catch_up_for(cuts.iter().map(|(key, _)| (&key.topic, key.partition))).await;
        let started = cuts.into_iter().map(|(key, before)| {
            let replica = self.get(&key.topic, key.partition)?;
            if replica.partition().topic.is_internal() {
                return Err(ReplicaError::InternalTopic);
            }
            Ok((replica.delete_records(before)?, replica))
        });
        let started: Vec<_> = started.collect();
        if started.iter().any(Result::is_ok) {
            // Otherwise a crash would bring the records back.
            self.write_checkpoints().await;
        }
        let mut results = Vec::with_capacity(started.len());
        for deletion in started {
            let followed = async {
                let (offset, replica) = deletion?;
                let reached = timeout_at(deadline, replica.low_watermark_reaches(offset));
                reached.await.unwrap_or(Err(ReplicaError::TimedOut))
            };
            results.push(followed.await);
        }
        results
    }

    pub(crate) fn serves_from_followers(&self) -> bool {
        self.config().replica_selector_class == ReplicaSelector::RackAware
    }

    fn find(&self, topic: &TopicKey, partition: i32) -> Option<Arc<Replica>> {
        match topic {
            TopicKey::Name(name) => self.index.read().get(name, partition).cloned(),
            TopicKey::Id(id) => {
                let image = self.host.cluster.image();
                let name = &image.topic_by_id(*id)?.name;
                self.index.read().get(name, partition).filter(|it| it.topic_id() == *id).cloned()
            }
        }
    }

    fn explain_absence(&self, topic: &TopicKey, partition: i32) -> ReplicaError {
        match topic.find_in(&self.host.cluster.image()) {
            Err(unknown) => unknown,
            Ok(topic) if topic.partition(partition).is_none() => ReplicaError::UnknownPartition,
            Ok(topic) if self.index.read().offline.contains(&(topic.id, partition)) => {
                ReplicaError::Offline
            }
            Ok(_) => ReplicaError::NotLeaderOrFollower,
        }
    }
}
