//! The replicas on this broker whose logs are damaged.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_blocking::blocking;
use klamm_log::{DamagedLog, Log};
use klamm_protocol::{Offset, PartitionId, TopicId, TopicPartition};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use crate::bounds::Bounds;
use crate::error::ReplicaError;
use crate::fetch::records::Records;
use crate::fetch::request::{Content, Fetched};
use crate::statistics::Counter;

/// In place of a last stable offset, it tells a healer that the replica which answers is damaged too.
pub(super) const NOT_SERVING: Offset = Offset(-1);

#[derive(Clone)]
pub(crate) struct DamagedReplica {
    pub(crate) log: Arc<DamagedLog>,
    pub(crate) topic_id: TopicId,
    /// A read may go through a whole segment, so there is one at a time.
    reads: Arc<Semaphore>,
}

impl DamagedReplica {
    pub(crate) fn new(log: Arc<DamagedLog>, topic_id: TopicId) -> Self {
        Self { log, topic_id, reads: Arc::new(Semaphore::new(1)) }
    }

    /// Answers the healer of another replica.
    pub(crate) async fn read(self, from: Offset) -> Result<Fetched, ReplicaError> {
        let (start_offset, high_watermark) = (self.log.start_offset(), self.log.high_watermark());
        let bounds = Bounds { start_offset, last_stable_offset: NOT_SERVING, high_watermark };
        if from < start_offset {
            return Err(ReplicaError::OffsetOutOfRange(bounds));
        }
        let permit = self.reads.acquire_owned().await;
        let read = blocking(move || {
            let _permit = permit;
            self.log.read(from)
        });
        let records = Records::Copied(read.await?);
        Ok(Fetched { bounds, content: Content::Records { records, aborted: Vec::new() } })
    }

    pub(crate) fn id(&self) -> PartitionId {
        (self.topic_id, self.log.partition().partition)
    }
}

#[derive(Default)]
pub(crate) struct DamagedReplicas {
    /// Each with its healed log, until the reconciler takes that.
    all: Mutex<BTreeMap<TopicPartition, (DamagedReplica, Option<Log>)>>,
    pub(super) added: Notify,
    pub(crate) healed: Counter,
}

impl DamagedReplicas {
    pub(crate) fn add(&self, replica: DamagedReplica) {
        let name = replica.log.partition().clone();
        tracing::error!("The replica of {name} is offline: {}", replica.log.cause());
        self.all.lock().insert(name, (replica, None));
        self.added.notify_one();
    }

    pub(crate) fn get(&self, name: &TopicPartition) -> Option<DamagedReplica> {
        self.all.lock().get(name).map(|(replica, _)| replica.clone())
    }

    pub(crate) fn all(&self) -> Vec<DamagedReplica> {
        self.all.lock().values().map(|(replica, _)| replica.clone()).collect()
    }

    pub(crate) fn remove(&self, name: &TopicPartition) -> Option<DamagedReplica> {
        self.all.lock().remove(name).map(|(replica, _)| replica)
    }

    pub(super) fn unhealed(&self) -> Vec<DamagedReplica> {
        let all = self.all.lock();
        all.values().filter(|(_, log)| log.is_none()).map(|(replica, _)| replica.clone()).collect()
    }

    /// Drops the log if its replica has been removed meanwhile.
    pub(super) fn set_healed(&self, replica: &DamagedReplica, log: Log) {
        if let Some((known, healed)) = self.all.lock().get_mut(log.partition())
            && Arc::ptr_eq(&known.log, &replica.log)
        {
            *healed = Some(log);
            self.healed.add(1);
        }
    }

    pub(crate) fn take_healed(&self) -> Vec<(DamagedReplica, Log)> {
        let mut all = self.all.lock();
        let healed = all.extract_if(.., |_, (_, log)| log.is_some());
        healed.filter_map(|(_, (replica, log))| Some((replica, log?))).collect()
    }
}
