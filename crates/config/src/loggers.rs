//! Kafka's logger names, and which of Klamm's log lines each stands for.
//!
//! As in log4j, a logger without a level of its own has that of its nearest package, or of `root`.

use std::collections::BTreeSet;

use klamm_protocol::{ApiError, ErrorCode};

use crate::describe::{Described, Synonym};
use crate::error::excerpt;
use crate::{Properties, Source};

const ROOT: &str = "root";

/// What a client may set, from the quietest.
const LEVELS: [&str; 6] = ["FATAL", "ERROR", "WARN", "INFO", "DEBUG", "TRACE"];

/// The target of the line that is logged for each request.
pub const REQUEST_LOG: &str = "klamm_requests";
const REQUEST_LOGGER: &str = "kafka.request.logger";

/// The logger of any class in these packages may be set, though Klamm has nothing like the class.
const KAFKAS_PACKAGES: [&str; 2] = ["kafka.", "org.apache."];
const MAX_LOGGERS: usize = 1000;
const MAX_NAME: usize = 250;

/// How a line's target starts, and the loggers of the same work in Kafka. The first match counts.
const LOGGERS: &[(&str, &[&str])] = &[
    (REQUEST_LOG, &[REQUEST_LOGGER, "kafka.network.RequestChannel$"]),
    (
        "klamm_security::acl",
        &["kafka.authorizer.logger", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"],
    ),
    ("klamm_security", &["kafka.security", "org.apache.kafka.common.security"]),
    (
        "klamm_broker::network",
        &[
            "kafka.network.SocketServer",
            "kafka.network.Processor",
            "org.apache.kafka.common.network.Selector",
        ],
    ),
    ("klamm_broker::api", &["kafka.server.KafkaApis"]),
    (
        "klamm_controller",
        &[
            "kafka.controller.KafkaController",
            "org.apache.kafka.controller.QuorumController",
            "state.change.logger",
        ],
    ),
    (
        "klamm_replication::disk::cleaner",
        &["kafka.log.LogCleaner", "org.apache.kafka.storage.internals.log.LogCleaner"],
    ),
    (
        "klamm_replication::disk",
        &["kafka.log.LogManager", "org.apache.kafka.storage.internals.log.LogManager"],
    ),
    ("klamm_replication::fetcher", &["kafka.server.ReplicaFetcherThread"]),
    ("klamm_replication::reconcile", &["kafka.server.ReplicaManager", "state.change.logger"]),
    ("klamm_replication", &["kafka.server.ReplicaManager", "kafka.cluster.Partition"]),
    ("klamm_log", &["kafka.log.UnifiedLog", "org.apache.kafka.storage.internals.log.UnifiedLog"]),
    (
        "klamm_groups",
        &[
            "kafka.coordinator.group.GroupCoordinator",
            "org.apache.kafka.coordinator.group.GroupMetadataManager",
        ],
    ),
    ("klamm_transactions", &["kafka.coordinator.transaction.TransactionCoordinator"]),
    (
        "klamm_coordinator",
        &["kafka.coordinator", "org.apache.kafka.coordinator.common.runtime.CoordinatorRuntime"],
    ),
    ("klamm_metadata", &["kafka.zk.KafkaZkClient"]),
    ("klamm_store", &["kafka.zookeeper.ZooKeeperClient"]),
    ("klamm_peer", &["kafka.server", "org.apache.kafka.clients.NetworkClient"]),
    ("klamm", &["kafka.server.KafkaServer", "kafka.server.BrokerServer"]),
    ("zookeeper_client", &["org.apache.zookeeper"]),
];

/// The loggers that have a level of their own.
#[derive(Clone, Debug, PartialEq)]
pub struct LoggerLevels(Properties);

impl LoggerLevels {
    /// As in Kafka, a more detailed `root` does not log every request.
    pub fn new(root: &str) -> Self {
        Self([(ROOT.into(), root.into()), (REQUEST_LOGGER.into(), "WARN".into())].into())
    }

    /// The level for log lines with this target. Among its loggers, the one counts whose level was
    /// set nearest to it, and among those the most detailed.
    pub fn of_target(&self, target: &str) -> &str {
        let loggers = LOGGERS.iter().find(|(start, _)| target.starts_with(start));
        let loggers = loggers.map_or(&[][..], |(_, loggers)| loggers);
        let levels = loggers.iter().filter_map(|logger| self.nearest(logger));
        let detail = |level: &str| LEVELS.iter().position(|known| *known == level);
        let best = levels.min_by_key(|(steps, level)| (*steps, std::cmp::Reverse(detail(level))));
        best.map_or(&self.0[ROOT], |(_, level)| level)
    }

    /// The level of a logger or of one of its packages, and how many steps up that is.
    fn nearest(&self, logger: &str) -> Option<(usize, &str)> {
        let mut names = with_packages(logger).enumerate();
        names.find_map(|(steps, name)| Some((steps, self.0.get(name)?.as_str())))
    }

    pub fn describe(&self) -> Vec<Described> {
        let names: BTreeSet<&str> = listed().chain(self.0.keys().map(String::as_str)).collect();
        let describe = |name: &str| {
            let level = self.nearest(name).map_or(self.0[ROOT].as_str(), |(_, level)| level);
            let value = Some(level.to_owned());
            Described {
                name: name.into(),
                value: value.clone(),
                read_only: false,
                sensitive: false,
                config_type: 0,
                documentation: None,
                synonyms: vec![Synonym { name: name.into(), value, source: Source::Logger }],
            }
        };
        names.into_iter().map(describe).collect()
    }

    /// For the log.
    pub fn changes_since(&self, older: &Self) -> String {
        let names: BTreeSet<&String> = self.0.keys().chain(older.0.keys()).collect();
        let changed = names.into_iter().filter(|name| self.0.get(*name) != older.0.get(*name));
        let level = |name| self.0.get(name).map_or("inherited", String::as_str);
        Vec::from_iter(changed.map(|name| format!("{name}={}", level(name)))).join(", ")
    }

    pub(crate) fn set(&mut self, logger: &str, level: &str) -> Result<(), ApiError> {
        check_exists(logger)?;
        if !LEVELS.contains(&level) {
            return Err(invalid_config(format!(
                "Cannot set the log level of {logger} to {} as it is not a supported log level. \
                 Valid log levels are DEBUG, ERROR, FATAL, INFO, TRACE, WARN",
                excerpt(level)
            )));
        }
        if self.0.len() >= MAX_LOGGERS && !self.0.contains_key(logger) {
            return Err(invalid_config(format!("At most {MAX_LOGGERS} loggers may have a level")));
        }
        self.0.insert(logger.into(), level.into());
        Ok(())
    }

    pub(crate) fn unset(&mut self, logger: &str) -> Result<(), ApiError> {
        check_exists(logger)?;
        if logger == ROOT {
            let message = "Removing the log level of the root logger is not allowed";
            return Err(ApiError::invalid_request(message));
        }
        self.0.remove(logger);
        Ok(())
    }
}

fn listed<'a>() -> impl Iterator<Item = &'a str> {
    let loggers = LOGGERS.iter().flat_map(|(_, loggers)| loggers.iter());
    loggers.flat_map(|logger| with_packages(logger)).chain([ROOT])
}

/// A name, and then each package that it is in.
fn with_packages(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| Some(name.rsplit_once('.')?.0))
}

fn check_exists(logger: &str) -> Result<(), ApiError> {
    let is_a_class = KAFKAS_PACKAGES.iter().any(|package| logger.starts_with(package))
        && logger.len() <= MAX_NAME
        && logger.chars().all(|letter| letter.is_ascii_alphanumeric() || "._$".contains(letter));
    if is_a_class || listed().any(|name| name == logger) {
        return Ok(());
    }
    Err(invalid_config(format!("Logger {} does not exist!", excerpt(logger))))
}

fn invalid_config(message: String) -> ApiError {
    ApiError::new(ErrorCode::InvalidConfig, message)
}
