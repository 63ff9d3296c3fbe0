//! The lines of requests that change settings. A value is shown only once it is stored, and only if
//! its key is known to hold no secret.

use std::collections::BTreeSet;

use klamm_config::{Properties, is_public};
use klamm_protocol::BrokerId;
use klamm_protocol::messages::{AlterConfigsRequest, IncrementalAlterConfigsRequest};

use super::line::{Audited, Codes, Line, State, excerpt, listed, quoted_key};
use crate::api::Context;
use crate::api::shared::configs::{BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC};

/// Both requests have the same fields, but for the operations, which the stored values show.
macro_rules! audited {
    ($($request:ident replaces: $replaces:literal;)*) => {$(
        impl Audited for $request {
            fn is_a_change(&self, _: &Context<'_>) -> bool {
                !self.validate_only
            }

            fn lines(&self, response: Option<&Self::Response>, states: &[State; 2]) -> Vec<Line> {
                let results = response.into_iter().flat_map(|it| &it.responses);
                let results = results.map(|it| ((it.resource_type, it.resource_name.as_str()), it.error_code));
                let mut codes = Codes::new(results);
                let lines = self.resources.iter().map(|asked| {
                    let resource = (asked.resource_type, asked.resource_name.as_str());
                    let keys = asked.configs.iter().map(|config| config.name.as_str()).collect();
                    line(resource, keys, $replaces, codes.take(resource), states)
                });
                lines.collect()
            }
        }
    )*};
}

audited! {
    AlterConfigsRequest replaces: true;
    IncrementalAlterConfigsRequest replaces: false;
}

fn line<'a>(
    (kind, name): (i8, &str),
    mut keys: BTreeSet<&'a str>,
    replaces: bool,
    codes: Vec<i16>,
    [before, after]: &'a [State; 2],
) -> Line {
    let changes = match stored(before, kind, name).zip(stored(after, kind, name)) {
        _ if codes != [0] => listed(keys.iter().map(|key| quoted_key(key))),
        Some((old, new)) => {
            if replaces {
                keys.extend(old.keys().map(String::as_str));
            }
            let change = |key: &&str| {
                format!(
                    "{} from {} to {}",
                    quoted_key(key),
                    shown(key, old.get(*key)),
                    shown(key, new.get(*key))
                )
            };
            listed(keys.iter().map(change))
        }
        None if kind == BROKER_LOGGER => after.loggers.changes_since(&before.loggers),
        None => listed(keys.iter().map(|key| quoted_key(key))),
    };
    let resource = match (kind, name) {
        (TOPIC, _) => format!("the topic {name:?}"),
        (GROUP, _) => format!("the group {name:?}"),
        (BROKER, "") => "every broker".into(),
        (BROKER, _) => format!("broker {name:?}"),
        (BROKER_LOGGER, _) => format!("the loggers of broker {name:?}"),
        (CLIENT_METRICS, _) => format!("the subscription {name:?}"),
        _ => format!("{name:?}"),
    };
    let line = Line::new(format!("Change the settings of {resource}: {changes}"), codes);
    match kind {
        TOPIC => line.of_topic(name),
        GROUP => line.of_group(name),
        _ => line,
    }
}

fn stored<'a>(State { image, .. }: &'a State, kind: i8, name: &str) -> Option<&'a Properties> {
    match kind {
        TOPIC => image.topic(name).map(|topic| &topic.config),
        GROUP => Some(image.group_config(name)),
        BROKER => Some(image.broker_config(name.parse().ok().map(BrokerId))),
        CLIENT_METRICS => Some(image.client_metrics(name)),
        _ => None,
    }
}

pub(super) fn shown(key: &str, value: Option<&String>) -> String {
    match value {
        None => "unset".into(),
        Some(value) if is_public(key) => format!("{:?}", excerpt(value)),
        Some(_) => "[hidden]".into(),
    }
}
