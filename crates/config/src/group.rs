//! The settings of groups that use the consumer protocol, and those that one group may override.

use std::time::Duration;

use klamm_protocol::{ApiError, ErrorCode};

use crate::error::excerpt;
use crate::field::Field;
use crate::setting::Setting;
use crate::table::{BROKER, IDLE_GROUP};
use crate::value::Value;
use crate::{BrokerConfig, Properties};

/// What applies to one group: its overrides on top of the broker's defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupConfig {
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    pub assignment_interval: Duration,
}

/// A key of a group, and the broker's keys for its default and its bounds.
pub(crate) struct GroupKey {
    pub name: &'static str,
    pub default: &'static str,
    pub min: &'static str,
    pub max: &'static str,
}

macro_rules! group_key {
    ($name:literal) => {
        GroupKey {
            name: concat!("consumer.", $name),
            default: concat!("group.consumer.", $name),
            min: concat!("group.consumer.min.", $name),
            max: concat!("group.consumer.max.", $name),
        }
    };
}

const SESSION_TIMEOUT: GroupKey = group_key!("session.timeout.ms");
const HEARTBEAT_INTERVAL: GroupKey = group_key!("heartbeat.interval.ms");
const ASSIGNMENT_INTERVAL: GroupKey = group_key!("assignment.interval.ms");
pub(crate) const GROUP_KEYS: [GroupKey; 3] =
    [SESSION_TIMEOUT, HEARTBEAT_INTERVAL, ASSIGNMENT_INTERVAL];

impl GroupKey {
    /// Declared as its default is.
    pub(crate) fn setting(&self) -> Setting {
        let default = BROKER.get(self.default).expect("the table declares each default");
        Setting { name: self.name, ..default.clone() }
    }

    pub(crate) fn override_in(&self, overrides: &Properties) -> Option<Value> {
        overrides.get(self.name).and_then(|text| self.setting().parse(text).ok())
    }
}

impl BrokerConfig {
    /// An override that this broker's bounds no longer allow counts as the nearest that they do.
    pub fn group_config(&self, overrides: &Properties) -> GroupConfig {
        let read = |key: GroupKey, default| {
            let Some(own) = key.override_in(overrides) else { return default };
            let [min, max] = [key.min, key.max].map(|bound| self.layers.get(bound).as_integer());
            Duration::from_millis(own.as_integer().min(max).max(min).unsigned_abs())
        };
        GroupConfig {
            session_timeout: read(SESSION_TIMEOUT, self.group_consumer_session_timeout),
            heartbeat_interval: read(HEARTBEAT_INTERVAL, self.group_consumer_heartbeat_interval),
            assignment_interval: read(ASSIGNMENT_INTERVAL, self.group_consumer_assignment_interval),
        }
    }

    /// Checks the keys that were `written` to a group's `overrides`.
    pub(crate) fn validate_group<'a>(
        &self,
        written: impl Iterator<Item = (&'a str, &'a str)>,
        overrides: &Properties,
    ) -> Result<(), ApiError> {
        let refuse = |message| Err(ApiError::new(ErrorCode::InvalidConfig, message));
        for (name, text) in written {
            if let Some(idle) = IDLE_GROUP.get(name) {
                idle.parse(text)?;
                continue;
            }
            let Some(key) = GROUP_KEYS.iter().find(|key| key.name == name) else {
                return refuse(format!("Unknown group config name: {}", excerpt(name)));
            };
            let value = key.setting().parse(text)?.as_integer();
            if value < self.layers.get(key.min).as_integer() {
                return refuse(format!("{name} must be greater than or equal to {}", key.min));
            } else if value > self.layers.get(key.max).as_integer() {
                return refuse(format!("{name} must be less than or equal to {}", key.max));
            }
        }
        let config = self.group_config(overrides);
        if config.session_timeout <= config.heartbeat_interval {
            let (session, heartbeat) = (SESSION_TIMEOUT.name, HEARTBEAT_INTERVAL.name);
            return refuse(format!("{session} must be greater than {heartbeat}"));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignor {
    Uniform,
    Range,
}

impl Assignor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Range => "range",
        }
    }

    /// Kafka also takes the names of its classes.
    fn parse(text: &str) -> Option<Self> {
        let class = text.strip_prefix("org.apache.kafka.coordinator.group.assignor.");
        let name = class.and_then(|class| class.strip_suffix("Assignor")).unwrap_or(text);
        [Self::Uniform, Self::Range].into_iter().find(|it| it.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn is_list(value: &Value) -> bool {
        !value.items().is_empty() && value.items().iter().all(|item| Self::parse(item).is_some())
    }
}

impl Field for Vec<Assignor> {
    fn read(value: &Value, _: &Setting) -> Self {
        value.items().iter().filter_map(|item| Assignor::parse(item)).collect()
    }
}

/// Which ways a group with members may change its protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MigrationPolicy {
    pub upgrades: bool,
    pub downgrades: bool,
}

impl Field for MigrationPolicy {
    fn read(value: &Value, _: &Setting) -> Self {
        let text = value.to_text().unwrap_or_default();
        let allows = |way| text == way || text == "bidirectional";
        Self { upgrades: allows("upgrade"), downgrades: allows("downgrade") }
    }
}

/// The group protocols that are served besides the classic one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupProtocols {
    pub consumer: bool,
}

impl Field for GroupProtocols {
    fn read(value: &Value, _: &Setting) -> Self {
        Self { consumer: value.items().iter().any(|item| item == "consumer") }
    }
}
