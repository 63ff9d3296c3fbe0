//! What a rebuild takes from the operator and from the broker's settings.

use std::collections::BTreeMap;

use klamm_config::Properties;
use klamm_protocol::TopicName;

#[derive(Clone, Debug, Default)]
pub struct RebuildOptions {
    /// The store holds a restored backup, which is to be brought up to date. Otherwise it is empty.
    pub has_backup: bool,
    /// A partition of which no scan has a log is made empty. Otherwise the rebuild is refused.
    pub allows_missing: bool,
    pub reserved_broker_max_id: i32,
    pub internal_topics: BTreeMap<TopicName, InternalDefaults>,
}

/// How a broker would create an internal topic.
#[derive(Clone, Debug)]
pub struct InternalDefaults {
    pub partitions: usize,
    pub config: Properties,
}
