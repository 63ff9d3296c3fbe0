//! Which of an internal topic's replicas and settings Klamm chose, and which the operator did.
//!
//! Any tool or release may write a topic's znodes, and none says who it is. So the controller notes
//! what Klamm chose, and whatever differs from the note is the operator's.

use klamm_config::MIN_ISR;
use klamm_protocol::TopicId;

use super::{ClusterImage, Topic};
use crate::Assignment;
use crate::znode::{Path, kafka, klamm};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InternalTopicStatus {
    /// A tool has added partitions to the topic's znode. The image leaves them out.
    pub has_added_partitions: bool,
    /// Nobody has assigned or reassigned its replicas.
    pub has_default_replicas: bool,
    /// Its settings are readable, and hold no min ISR or one that Klamm chose.
    pub has_default_min_isr: bool,
}

impl ClusterImage {
    /// `None` until the controller has noted the topic.
    pub fn internal_topic(&self, topic: &Topic) -> Option<InternalTopicStatus> {
        let note = self.internal_note(topic.id)?;
        let stored = self.znodes.get::<kafka::Topic>(&Path::Topic(topic.name.clone()))?;
        let config = Path::TopicConfig(topic.name.clone());
        let has_default_min_isr = match self.znodes.get::<kafka::Config>(&config) {
            Some(stored) if stored.config.contains_key(MIN_ISR) => {
                self.version(&config) == note.config_version
            }
            Some(_) => true,
            None => self.version(&config).is_none(),
        };
        Some(InternalTopicStatus {
            has_added_partitions: stored.partitions.len() > topic.partitions.len(),
            has_default_replicas: note.replicas == Some(noted_replicas(&topic.assignments())),
            has_default_min_isr,
        })
    }

    pub(crate) fn internal_note(&self, id: TopicId) -> Option<&klamm::Internal> {
        self.znodes.get(&Path::Internal(id))
    }
}

/// The replicas as a note holds them. They are the same during a reassignment and after it.
pub(crate) fn noted_replicas(partitions: &[Assignment]) -> Vec<Vec<i32>> {
    partitions.iter().map(|partition| kafka::to_numbers(&partition.target())).collect()
}
