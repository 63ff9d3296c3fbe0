//! Whether a setting that is not applied would have protected access or data better.

use std::sync::Arc;

use crate::layers::Layers;
use crate::setting::{Protection, Setting};
use crate::table::TOPIC;
use crate::value::Value;
use crate::{Properties, flush};

/// Whether giving the broker `setting` this value would protect more than `layers` do now. A value
/// that cannot be read might.
pub(crate) fn would_protect_more(layers: &Layers, setting: &Setting, text: &str) -> bool {
    if !setting.is_protective() || text.trim().is_empty() {
        return false;
    }
    let text = setting.tidy(text);
    if setting.parse(&text).is_err() {
        return true;
    }
    let mut altered = layers.clone();
    Arc::make_mut(&mut altered.fixed).insert(setting.name.into(), text);
    let (now, then) = (in_effect(layers, setting), in_effect(&altered, setting));
    match setting.protection {
        Protection::None => false,
        Protection::AnyValue => then != now,
        Protection::Higher => rank(&then) > rank(&now),
        Protection::Lower => rank(&then) < rank(&now),
    }
}

/// Of a setting that has keys in several units, the value that they come to together.
fn in_effect(layers: &Layers, setting: &Setting) -> Value {
    match TOPIC.iter().find(|topic_setting| topic_setting.synonyms.contains(&setting.name)) {
        Some(topic_setting) if topic_setting.name == flush::MESSAGES => {
            let default = flush::default_messages(layers, &Properties::new());
            default.map_or_else(|| layers.topic_default(topic_setting), Value::Integer)
        }
        Some(topic_setting) => layers.topic_default(topic_setting),
        None => layers.value(setting),
    }
}

fn rank(value: &Value) -> i64 {
    match *value {
        Value::Boolean(on) => on.into(),
        Value::Integer(number) if number < 0 => i64::MAX,
        _ => value.as_integer(),
    }
}
