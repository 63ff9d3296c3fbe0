//! Finds a setting's value among the sources that a running broker has.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::setting::{Setting, UpdateMode, list_items};
use crate::table::BROKER;
use crate::value::Value;
use crate::{ConfigError, Origin, Properties};

pub(crate) const IGNORED_KEYS: &str = "klamm.ignored.stored.settings";

/// Where a value comes from. The discriminants are those of DescribeConfigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Topic = 1,
    DynamicBroker = 2,
    DynamicCluster = 3,
    Static = 4,
    Default = 5,
    Logger = 6,
    ClientMetrics = 7,
    Group = 8,
}

#[derive(Clone, Default)]
pub(crate) struct Layers {
    /// Stored for this broker.
    pub own: Arc<Properties>,
    /// Stored for every broker.
    pub cluster: Arc<Properties>,
    /// Given at start-up.
    pub fixed: Arc<Properties>,
    /// Where each key of `fixed` was given, if that is known.
    pub origins: Arc<BTreeMap<String, Origin>>,
    /// The cluster was taken over from Kafka 3.9, whose clients count on its defaults.
    pub is_taken_over: bool,
}

/// Shows no value, since one may be a secret.
impl fmt::Debug for Layers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Layers").finish_non_exhaustive()
    }
}

impl Layers {
    /// The settings given at start-up, tidied, with nothing stored.
    pub(crate) fn given(properties: &Properties) -> Self {
        let tidy = |(name, text): (&String, &String)| {
            (name.clone(), BROKER.get(name).map_or(text.clone(), |setting| setting.tidy(text)))
        };
        Self { fixed: Arc::new(properties.iter().map(tidy).collect()), ..Self::default() }
    }

    /// Every valid value of a broker setting, the one that wins first.
    pub(crate) fn values<'a>(
        &'a self,
        setting: &'a Setting,
    ) -> impl Iterator<Item = (Source, Value)> + 'a {
        let stored = |layer: &'a Properties, counts: bool| {
            layer.get(setting.name).filter(|_| counts && !self.ignores_stored(setting.name))
        };
        let is_cluster_wide = setting.update_mode == UpdateMode::ClusterWide;
        let embedded_default = setting.embedded_default.as_ref().filter(|_| self.is_embedded());
        let takeover_default = setting.takeover_default.as_ref().filter(|_| self.is_taken_over);
        [
            (Source::DynamicBroker, stored(&self.own, setting.is_dynamic())),
            (Source::DynamicCluster, stored(&self.cluster, is_cluster_wide)),
            (Source::Static, self.fixed.get(setting.name)),
            (Source::Default, takeover_default.or(embedded_default).or(setting.default.as_ref())),
        ]
        .into_iter()
        .filter_map(|(source, text)| Some((source, setting.parse(text?).ok()?)))
    }

    pub(crate) fn value(&self, setting: &Setting) -> Value {
        self.values(setting).next().map_or(Value::Null, |(_, value)| value)
    }

    /// The value of a broker setting that has no field.
    pub(crate) fn get(&self, name: &str) -> Value {
        BROKER.get(name).map_or(Value::Null, |setting| self.value(setting))
    }

    /// The value of a topic setting for a topic that does not override it.
    pub(crate) fn topic_default(&self, setting: &Setting) -> Value {
        let mut forms = setting.synonyms.iter().filter_map(|name| BROKER.get(name));
        let inherited = forms.find_map(|form| match self.value(form) {
            Value::Null => None,
            Value::Integer(count) if count > 0 => {
                Some(Value::Integer(count.saturating_mul(form.millis_per_unit())))
            }
            value => Some(value),
        });
        let own_default = || setting.parse(setting.default.as_ref()?).ok();
        inherited.or_else(own_default).unwrap_or(Value::Null)
    }

    /// The default that the operator set for this topic setting, if any.
    pub(crate) fn given_topic_default(&self, setting: &Setting) -> Option<Value> {
        self.has_topic_default(setting).then(|| self.topic_default(setting))
    }

    /// Whether the operator set a default for this topic setting.
    pub(crate) fn has_topic_default(&self, setting: &Setting) -> bool {
        let forms = setting.synonyms.iter().filter_map(|name| BROKER.get(name));
        forms.flat_map(|form| self.values(form)).any(|(source, _)| source != Source::Default)
    }

    /// Whether the operator asked to run without what is stored under this key.
    pub(crate) fn ignores_stored(&self, key: &str) -> bool {
        self.fixed.get(IGNORED_KEYS).is_some_and(|keys| list_items(keys).any(|each| each == key))
    }

    /// Whether a config provider gave this key its start-up value, which is then a secret.
    pub(crate) fn is_provided(&self, key: &str) -> bool {
        matches!(self.origins.get(key), Some(Origin::Provided(_)))
    }

    pub(crate) fn is_embedded(&self) -> bool {
        self.fixed.get("zookeeper.connect").is_none_or(|hosts| hosts.trim().is_empty())
    }

    /// Refuses the value that a broker setting has now.
    pub(crate) fn refuse(&self, name: &str, reason: impl Into<String>) -> ConfigError {
        let text = self.get(name).to_text().unwrap_or("null".into());
        let is_stored = self.own.contains_key(name) || self.cluster.contains_key(name);
        let origin = self.origins.get(name).filter(|_| self.is_provided(name) && !is_stored);
        ConfigError::invalid(name, &text, reason).with_origin(origin)
    }
}

/// Another program may write a bad value while the broker runs. The topic then has the default,
/// unless that could delete records which the value was to keep.
pub(crate) fn override_of(setting: &Setting, overrides: &Properties) -> Option<Value> {
    let parsed = setting.parse(&setting.tidy(overrides.get(setting.name)?));
    parsed.ok().or(match setting.name {
        "retention.ms" | "retention.bytes" => Some(Value::Integer(-1)),
        "cleanup.policy" => Some(Value::List(Vec::new())),
        _ => None,
    })
}
