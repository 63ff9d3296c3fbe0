//! Makes a cluster of the containers of a compose file that names KRaft's voters.
//!
//! Each voter runs a ZooKeeper server, which listens only on loopback. Whatever passes between two
//! containers goes through a voter's controller port, with that listener's TLS, SASL and authorizer.
//!
//! ```text
//! broker or ZooKeeper -> relay on loopback -> another node's controller port -> its ZooKeeper
//! ```
//!
//! A lone voter that is also a broker needs none of this, and uses its embedded store until another
//! node connects.

mod controller_port;
mod description;
mod embedded;
mod endpoints;
mod kafka_call;
mod links;
mod listener;
mod logins;
mod loopback;
mod member;
mod message;
mod node;
mod plan;
mod relay;
mod remote;
mod rights;
mod sasl;
mod state;
mod streams;
mod tree;
mod voters;
mod zookeeper;

use klamm_config::{ConfigError, Origin};

pub(super) use self::embedded::find_store;
pub(super) use self::listener::ControllerListener;
pub(super) use self::member::Member;
pub(crate) use self::node::{Node, Until};
pub(super) use self::plan::{Brokers, Quorum};
pub(super) use self::relay::ClientRelays;
pub(super) use self::voters::Voters;
pub(super) use self::zookeeper::{DIR_NAME as ZOOKEEPER_DIR, is_formed};
use super::settings::Settings;

/// Has the broker use the voters' ZooKeeper. Settings for another ZooKeeper do not apply to it.
pub(super) fn use_zookeeper(settings: &mut Settings, relays: &ClientRelays) {
    const KRAFT_SESSION_TIMEOUT_MS: &str = "9000";
    settings.retain(|entry| !entry.name.starts_with("klamm.zookeeper."));
    for (key, text) in [
        ("zookeeper.connect", relays.connect_string().as_str()),
        ("zookeeper.set.acl", "false"),
        ("zookeeper.ssl.client.enable", "false"),
        ("klamm.zookeeper.jaas.section", ""),
    ] {
        settings.set(key, text, Origin::BuiltIn);
    }
    let timeout = settings.get("broker.session.timeout.ms").cloned();
    settings.fill_in_from("zookeeper.session.timeout.ms", timeout);
    settings.fill_in("zookeeper.session.timeout.ms", KRAFT_SESSION_TIMEOUT_MS, Origin::BuiltIn);
    // KRaft reserves no ids, so a node may have any.
    if settings.node_id().is_some() {
        settings.set("broker.id.generation.enable", "false", Origin::BuiltIn);
    }
}

/// A voter cannot start without the server that the slim image lacks.
pub(super) fn check_can_vote(voters: &Voters) -> Result<(), ConfigError> {
    match zookeeper::check_is_installed() {
        Err(reason) if voters.own.is_some() => Err(voters.source.refuse(reason)),
        _ => Ok(()),
    }
}
