//! The features that ApiVersions announces, by which a client chooses between protocols.

use klamm_config::BrokerConfig;

/// A client takes up new levels only when this grows.
pub(crate) const EPOCH: i64 = 0;

pub(crate) struct Feature {
    pub(crate) name: &'static str,
    pub(crate) max_level: i16,
    /// The level that clients are to use. At 0 the feature is off.
    pub(crate) level: i16,
}

pub(crate) fn all(config: &BrokerConfig) -> Vec<Feature> {
    let consumer_protocol = config.group_coordinator_rebalance_protocols.consumer;
    vec![
        // Level 1 is KIP-848.
        Feature { name: "group.version", max_level: 1, level: consumer_protocol.into() },
        // Level 2 is KIP-890. The coordinator writes its newer records only for clients that use it.
        Feature { name: "transaction.version", max_level: 2, level: 2 },
    ]
}
