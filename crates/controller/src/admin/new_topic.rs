//! A topic that a client asks to create.

use klamm_config::Properties;
use klamm_protocol::{BrokerId, TopicName};

#[derive(Clone, Debug)]
pub struct NewTopic {
    pub name: TopicName,
    /// `None` is `num.partitions`.
    pub partitions: Option<i32>,
    /// `None` is `default.replication.factor`, or unless that is set, follows the number of brokers.
    pub replication_factor: Option<i16>,
    /// Replicas by partition, given instead of the two numbers.
    pub assignments: Vec<(i32, Vec<BrokerId>)>,
    pub config: Properties,
}

impl NewTopic {
    /// A topic with every default.
    pub fn named(name: impl Into<TopicName>) -> Self {
        Self {
            name: name.into(),
            partitions: None,
            replication_factor: None,
            assignments: Vec::new(),
            config: Properties::new(),
        }
    }
}
