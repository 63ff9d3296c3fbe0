//! Builds and checks the settings of one group of the consumer protocol.

use std::time::Duration;

use klamm_protocol::{ApiError, ErrorCode};

use crate::error::excerpt;
use crate::table::{
    ASSIGNMENT_INTERVAL, GROUP_KEYS, GroupKey, HEARTBEAT_INTERVAL, IDLE_GROUP, SESSION_TIMEOUT,
};
use crate::{BrokerConfig, Properties};

/// What applies to one group: its overrides on top of the broker's defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupConfig {
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    pub assignment_interval: Duration,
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
            let [min, max] = [key.min, key.max].map(|bound| self.layers.get(bound).as_integer());
            if !(min..=max).contains(&value) {
                return refuse(format!("{name} must be in the range {min} to {max} inclusive."));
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
