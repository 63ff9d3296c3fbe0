//! What a container's variables ask a broker to create, beyond Kafka's settings.

use crate::{Properties, Secret};

/// Empty outside a container.
#[derive(Clone, Debug, Default)]
pub struct Preset {
    /// The id for a cluster that is new.
    pub cluster_id: Option<String>,
    /// Topics to create, unless they exist.
    pub topics: Vec<PresetTopic>,
    /// Names and passwords to store for SCRAM.
    pub users: Vec<(String, Secret)>,
    /// The name and password for ZooKeeper, unless a JAAS file has them.
    pub zookeeper_account: Option<(String, Secret)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PresetTopic {
    pub name: String,
    pub partitions: Option<i32>,
    pub replication_factor: Option<i16>,
    pub config: Properties,
}
