//! Whether a topic syncs each write before it is acknowledged, or acknowledges from the page cache.
//!
//! Kafka's two flush settings decide, and only the default of one differs from Kafka's:
//! `flush.messages` is 1, unless `flush.ms` is set above 0. Then it has no limit, as in Kafka.

use crate::Properties;
use crate::layers::{Layers, override_of};
use crate::table::TOPIC;

pub(crate) const MESSAGES: &str = "flush.messages";
pub(crate) const INTERVAL: &str = "flush.ms";
pub(crate) const BROKER_MESSAGES: &str = "log.flush.interval.messages";
const NO_LIMIT: i64 = i64::MAX;

/// `None` if the topic or the broker sets `flush.messages`.
pub(crate) fn default_messages(layers: &Layers, overrides: &Properties) -> Option<i64> {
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
