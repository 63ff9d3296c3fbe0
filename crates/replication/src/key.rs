//! How requests name a partition.

use std::sync::Arc;

use klamm_metadata::{ClusterImage, Topic};
use klamm_protocol::{TopicId, TopicName};

use crate::error::ReplicaError;

/// Older versions of a request give a topic's name, and newer ones its id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TopicKey {
    Name(TopicName),
    Id(TopicId),
}

impl TopicKey {
    pub fn find_in<'a>(&self, image: &'a ClusterImage) -> Result<&'a Arc<Topic>, ReplicaError> {
        match self {
            Self::Name(name) => image.topic(name).ok_or(ReplicaError::UnknownPartition),
            Self::Id(id) => image.topic_by_id(*id).ok_or(ReplicaError::UnknownTopicId),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionKey {
    pub topic: TopicKey,
    pub partition: i32,
}
