//! Rules that span several broker settings.

use std::time::Duration;

use crate::layers::Layers;
use crate::table::REFUSED;
use crate::value::Value;
use crate::{BrokerConfig, ConfigError};

/// Refuses settings that ask for something which it would be unsafe to run without.
pub(crate) fn supported(layers: &Layers) -> Result<(), ConfigError> {
    for refused in REFUSED {
        let text = layers.fixed.get(refused.name).map_or("", |text| text.trim());
        if !text.is_empty() && !text.eq_ignore_ascii_case(refused.harmless) {
            return Err(unsupported(refused.name, text, refused.feature));
        }
    }
    if layers.get("process.roles").items() == ["controller"] {
        let reason = "Klamm has no separate controllers: remove this node";
        return Err(layers.refuse("process.roles", reason));
    }
    // Each node of a KRaft cluster would otherwise become a cluster of its own.
    let is_broker_only = layers.get("process.roles").items() == ["broker"];
    let quorum = ["controller.quorum.voters", "controller.quorum.bootstrap.servers"];
    let several = quorum.into_iter().find(|name| layers.get(name).items().len() > 1);
    match several.or(is_broker_only.then_some("process.roles")) {
        Some(name) if layers.is_embedded() => Err(layers.refuse(
            name,
            "This is a KRaft cluster of several nodes: set zookeeper.connect to form one with Klamm",
        )),
        _ => Ok(()),
    }
}

pub(crate) fn unsupported(name: &str, value: &str, feature: &str) -> ConfigError {
    let reason = format!("Klamm does not support {feature}, and will not start without it");
    ConfigError::invalid(name, value, reason)
}

/// Refuses settings that are valid one by one and cannot work together.
pub(crate) fn consistent(config: &BrokerConfig) -> Result<(), ConfigError> {
    let layers = &config.layers;
    let require = |holds: bool, name: &str, reason: &str| {
        if holds { Ok(()) } else { Err(layers.refuse(name, reason)) }
    };
    let ordered = |low: (&str, Duration), high: (&str, Duration)| {
        let reason = format!("It may not exceed {}, which is {}", high.0, high.1.as_millis());
        require(low.1 <= high.1, low.0, &reason)
    };

    let generates_ids = layers.get("broker.id.generation.enable") == Value::Boolean(true);
    require(
        generates_ids || config.broker_id.is_some(),
        "broker.id.generation.enable",
        "broker.id must then be set",
    )?;
    let is_reserved = config.broker_id.is_some_and(|id| id.0 > config.reserved_broker_max_id);
    require(
        !(is_reserved && generates_ids) || layers.is_embedded(),
        if layers.get("broker.id").is_none() { "node.id" } else { "broker.id" },
        "Ids above reserved.broker.max.id are kept for generated ones: raise that setting",
    )?;

    let retention = ["log.retention.ms", "log.retention.minutes", "log.retention.hours"];
    if let Some(name) = retention.into_iter().find(|name| layers.get(name) != Value::Null) {
        require(layers.get(name).as_integer() != 0, name, "Value must be -1 or at least 1")?;
    }
    require(
        config.max_connections_per_ip > 0 || !config.max_connections_per_ip_overrides.is_empty(),
        "max.connections.per.ip",
        "Nobody could connect: also set max.connections.per.ip.overrides",
    )?;
    require(
        (config.queued_max_request_bytes)
            .is_none_or(|bytes| bytes == 0 || bytes >= config.socket_request_max_bytes),
        "queued.max.request.bytes",
        "Value must be -1 or at least socket.request.max.bytes",
    )?;

    let fetch_wait = ("replica.fetch.wait.max.ms", config.replica_fetch_wait_max);
    ordered(fetch_wait, ("replica.socket.timeout.ms", config.replica_socket_timeout))?;
    ordered(fetch_wait, ("replica.lag.time.max.ms", config.replica_lag_time_max))?;
    ordered(
        ("group.min.session.timeout.ms", config.group_min_session_timeout),
        ("group.max.session.timeout.ms", config.group_max_session_timeout),
    )
}
