//! Settings that are checked, stored and described, though nothing here acts on them.

use std::sync::LazyLock;

use super::Table;
use crate::setting::{Kind, Setting, key};
use crate::value::Value;

/// Those of share groups and Streams groups, and of Kafka's threads. An application may set them
/// for its group whichever protocol it runs on.
pub(crate) static IDLE_GROUP: LazyLock<Table> = LazyLock::new(|| {
    let number = |name, default: i32, min| key(name, Kind::Int).default(default).min(min);
    let offload = |name| key(name, Kind::Boolean).default(true).described_once_set();
    idle([
        offload("consumer.assignor.offload.enable"),
        key("errors.deadletterqueue.copy.record.enable", Kind::Boolean).default(false),
        key("errors.deadletterqueue.topic.name", Kind::String).default(""),
        number("share.assignment.interval.ms", 1000, 0),
        offload("share.assignor.offload.enable"),
        key("share.auto.offset.reset", Kind::String).default("latest"),
        number("share.delivery.count.limit", 5, 2),
        number("share.heartbeat.interval.ms", 5000, 1),
        key("share.isolation.level", Kind::String)
            .default("read_uncommitted")
            .one_of(&["read_committed", "read_uncommitted"]),
        number("share.partition.max.record.locks", 2000, 100),
        number("share.record.lock.duration.ms", 30_000, 1000),
        key("share.renew.acknowledge.enable", Kind::Boolean).default(true),
        number("share.session.timeout.ms", 45_000, 1),
        key("streams.acceptable.recovery.lag", Kind::Long)
            .default(10_000)
            .min(0)
            .described_once_set(),
        number("streams.assignment.interval.ms", 1000, 0),
        key("streams.assignor.name", Kind::String),
        offload("streams.assignor.offload.enable"),
        number("streams.heartbeat.interval.ms", 5000, 1),
        number("streams.initial.rebalance.delay.ms", 3000, 0),
        number("streams.num.standby.replicas", 0, 0),
        number("streams.num.warmup.replicas", 2, 0).described_once_set(),
        key("streams.rack.aware.assignment.tags", Kind::List).default(""),
        number("streams.session.timeout.ms", 45_000, 1),
        number("streams.task.offset.interval.ms", 60_000, 1).described_once_set(),
    ])
});

/// Those of a client metrics subscription (KIP-714). Kafka too acts on them only once it is given
/// a plug-in that receives the metrics.
pub(crate) static CLIENT_METRICS: LazyLock<Table> = LazyLock::new(|| {
    idle([
        key("interval.ms", Kind::Int).default(300_000).between(100, 3_600_000),
        key("match", Kind::List).default("").such("a list like client_id=PATTERN", selects_clients),
        key("metrics", Kind::List).default(""),
    ])
});

const CLIENT_SELECTORS: [&str; 6] = [
    "client_id",
    "client_instance_id",
    "client_software_name",
    "client_software_version",
    "client_source_address",
    "client_source_port",
];

fn idle(settings: impl IntoIterator<Item = Setting>) -> Table {
    Table::new(settings.into_iter().map(Setting::no_effect).collect())
}

fn selects_clients(value: &Value) -> bool {
    value.items().iter().all(|item| {
        item.split_once('=').is_some_and(|(selector, pattern)| {
            CLIENT_SELECTORS.contains(&selector.trim()) && !pattern.is_empty()
        })
    })
}
