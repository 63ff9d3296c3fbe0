//! The settings that one group of the consumer protocol may override.

use super::BROKER;
use crate::Properties;
use crate::setting::Setting;
use crate::value::Value;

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

pub(crate) const SESSION_TIMEOUT: GroupKey = group_key!("session.timeout.ms");
pub(crate) const HEARTBEAT_INTERVAL: GroupKey = group_key!("heartbeat.interval.ms");
pub(crate) const ASSIGNMENT_INTERVAL: GroupKey = group_key!("assignment.interval.ms");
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
