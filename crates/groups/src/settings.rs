//! The broker's settings that groups obey.

use std::time::Duration;

use klamm_config::BrokerConfig;

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) min_session_timeout: Duration,
    pub(crate) max_session_timeout: Duration,
    pub(crate) initial_rebalance_delay: Duration,
    pub(crate) max_group_size: usize,
    pub(crate) max_offset_metadata: usize,
    pub(crate) offsets_retention: Duration,
    pub(crate) retention_check_interval: Duration,
}

impl From<&BrokerConfig> for Settings {
    fn from(config: &BrokerConfig) -> Self {
        Self {
            min_session_timeout: config.group_min_session_timeout,
            max_session_timeout: config.group_max_session_timeout,
            initial_rebalance_delay: config.group_initial_rebalance_delay,
            max_group_size: config.group_max_size,
            max_offset_metadata: config.offset_metadata_max_bytes,
            offsets_retention: config.offsets_retention,
            retention_check_interval: config.offsets_retention_check_interval,
        }
    }
}
