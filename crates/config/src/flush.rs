//! Whether a topic syncs each write before it is acknowledged, or acknowledges from the page cache.
//!
//! Kafka's two flush settings decide, and only the default of one differs from Kafka's:
//! `flush.messages` is 1, unless `flush.ms` is set above 0. Then it has no limit, as in Kafka.

use std::borrow::Cow;

use crate::layers::Layers;
use crate::table::TOPIC;
use crate::topic::override_of;
use crate::{BrokerConfig, Described, Properties, Source, TopicConfig};

pub(crate) const MESSAGES: &str = "flush.messages";
const INTERVAL: &str = "flush.ms";
const BROKER_MESSAGES: &str = "log.flush.interval.messages";
const NO_LIMIT: i64 = i64::MAX;

impl TopicConfig {
    pub fn syncs_every_write(&self) -> bool {
        self.flush_messages == 1 || self.flush.is_zero()
    }

    /// Sets the default of `flush.messages`, for a topic with these `overrides`.
    pub(crate) fn settle_flush_default(&mut self, layers: &Layers, overrides: &Properties) {
        if let Some(default) = default_messages(layers, overrides) {
            self.flush_messages = default;
        }
    }
}

impl BrokerConfig {
    /// An internal topic holds every group's offsets or every transaction's state, so only the
    /// broker's settings can make it acknowledge from the page cache.
    pub(crate) fn keep_internal_topic_synced(&self, overrides: &mut Cow<'_, Properties>) {
        if self.topic_defaults.syncs_every_write()
            && !self.topic_config(overrides).syncs_every_write()
        {
            overrides.to_mut().retain(|key, _| key != MESSAGES && key != INTERVAL);
        }
    }

    /// Makes a description of `flush.messages`, or of its broker key, show the default in force.
    pub(crate) fn describe_flush_default(&self, setting: &mut Described, overrides: &Properties) {
        if [MESSAGES, BROKER_MESSAGES].contains(&setting.name.as_str())
            && setting.source() == Source::Default
            && let Some(default) = default_messages(&self.layers, overrides)
        {
            setting.set_default(default);
        }
    }
}

/// `None` if the topic or the broker sets `flush.messages`.
fn default_messages(layers: &Layers, overrides: &Properties) -> Option<i64> {
    let given = |name| {
        let setting = TOPIC.get(name).expect("the table declares it");
        override_of(setting, overrides).or_else(|| layers.given_topic_default(setting))
    };
    if given(MESSAGES).is_some() {
        return None;
    }
    let has_interval = given(INTERVAL).is_some_and(|millis| millis.as_integer() > 0);
    Some(if has_interval { NO_LIMIT } else { 1 })
}
