//! The declaration of one setting, and how its text is parsed.

use crate::ConfigError;
use crate::value::Value;

/// Kafka's type of a setting. The discriminants are those of DescribeConfigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Boolean = 1,
    String = 2,
    Int = 3,
    Short = 4,
    Long = 5,
    Double = 6,
    List = 7,
    Class = 8,
    Password = 9,
}

/// What a value must satisfy beyond its type.
#[derive(Clone, Copy)]
pub(crate) enum Allowed {
    Any,
    AtLeast(i64),
    Between(i64, i64),
    /// A string, or each item of a list, is one of these words.
    OneOf(&'static [&'static str]),
    /// A rule of its own, with the words that state it.
    Such(&'static str, fn(&Value) -> bool),
}

/// Which values of a setting protect access or data. Start-up stops rather than ignore one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protection {
    None,
    /// Any value may, as with a trust store or a cleanup policy.
    AnyValue,
    /// A higher value protects more. A negative number has no limit, and true is above false.
    Higher,
    Lower,
}

/// Where a broker setting can be stored while the broker runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UpdateMode {
    ReadOnly,
    /// For one broker, and only under a listener's prefix.
    PerListener,
    PerBroker,
    /// For one broker, or for all.
    ClusterWide,
}

#[derive(Clone)]
pub(crate) struct Setting {
    pub name: &'static str,
    pub kind: Kind,
    pub default: Option<String>,
    /// The default on the embedded store, where it differs.
    pub embedded_default: Option<String>,
    /// The default in a cluster that was taken over from Kafka 3.9, where it differs.
    pub takeover_default: Option<String>,
    pub allowed: Allowed,
    pub protection: Protection,
    /// Broker keys that state the same thing, the one that wins first.
    pub synonyms: &'static [&'static str],
    pub update_mode: UpdateMode,
    /// False for a key that is accepted and has no effect.
    pub acts: bool,
    /// False for a key that Kafka 4 does not list, which is described only once it is set.
    pub always_described: bool,
    pub section: &'static str,
    pub doc: &'static str,
}

/// Starts a declaration. The setting is read-only, and null until it is given a default.
pub(crate) fn key(name: &'static str, kind: Kind) -> Setting {
    Setting {
        name,
        kind,
        default: None,
        embedded_default: None,
        takeover_default: None,
        allowed: Allowed::Any,
        protection: Protection::None,
        synonyms: &[],
        update_mode: UpdateMode::ReadOnly,
        acts: true,
        always_described: true,
        section: "",
        doc: "",
    }
}

impl Setting {
    pub(crate) fn default(self, value: impl ToString) -> Self {
        Self { default: Some(value.to_string()), ..self }
    }

    pub(crate) fn when_embedded(self, value: impl ToString) -> Self {
        Self { embedded_default: Some(value.to_string()), ..self }
    }

    pub(crate) fn after_takeover(self, value: impl ToString) -> Self {
        Self { takeover_default: Some(value.to_string()), ..self }
    }

    pub(crate) fn protects(self) -> Self {
        Self { protection: Protection::AnyValue, ..self }
    }

    pub(crate) fn safer_when_higher(self) -> Self {
        Self { protection: Protection::Higher, ..self }
    }

    pub(crate) fn safer_when_lower(self) -> Self {
        Self { protection: Protection::Lower, ..self }
    }

    pub(crate) fn described_once_set(self) -> Self {
        Self { always_described: false, ..self }
    }

    pub(crate) fn min(self, min: i64) -> Self {
        Self { allowed: Allowed::AtLeast(min), ..self }
    }

    pub(crate) fn between(self, min: i64, max: i64) -> Self {
        Self { allowed: Allowed::Between(min, max), ..self }
    }

    pub(crate) fn one_of(self, words: &'static [&'static str]) -> Self {
        Self { allowed: Allowed::OneOf(words), ..self }
    }

    pub(crate) fn such(self, rule: &'static str, holds: fn(&Value) -> bool) -> Self {
        Self { allowed: Allowed::Such(rule, holds), ..self }
    }

    /// Names the broker keys from which a topic key takes its default.
    pub(crate) fn broker(self, synonyms: &'static [&'static str]) -> Self {
        Self { synonyms, ..self }
    }

    pub(crate) fn dynamic(self) -> Self {
        Self { update_mode: UpdateMode::ClusterWide, ..self }
    }

    pub(crate) fn per_broker(self) -> Self {
        Self { update_mode: UpdateMode::PerBroker, ..self }
    }

    pub(crate) fn per_listener(self) -> Self {
        Self { update_mode: UpdateMode::PerListener, ..self }
    }

    pub(crate) fn no_effect(self) -> Self {
        Self { acts: false, ..self }
    }

    pub(crate) fn doc(self, doc: &'static str) -> Self {
        Self { doc: doc.trim(), ..self }
    }

    /// Whether a value that is stored under the plain key takes effect.
    pub(crate) fn is_dynamic(&self) -> bool {
        matches!(self.update_mode, UpdateMode::PerBroker | UpdateMode::ClusterWide)
    }

    pub(crate) fn is_protective(&self) -> bool {
        self.protection != Protection::None
    }

    /// Kafka's keys name their unit of time.
    pub(crate) fn millis_per_unit(&self) -> i64 {
        match self.name.rsplit('.').next() {
            Some("hours") => 3_600_000,
            Some("minutes") => 60_000,
            Some("seconds") => 1_000,
            _ => 1,
        }
    }

    /// Forgives what people type in files and variables: stray commas, and the case of words.
    /// Requests get no such help, because Kafka gives them none.
    pub(crate) fn tidy(&self, text: &str) -> String {
        let words = if let Allowed::OneOf(words) = self.allowed { words } else { &[] };
        let spell = |item: &str| {
            words.iter().find(|word| word.eq_ignore_ascii_case(item)).unwrap_or(&item).to_string()
        };
        if self.kind != Kind::List {
            return spell(text.trim());
        }
        list_items(text).filter(|item| !item.is_empty()).map(spell).collect::<Vec<_>>().join(",")
    }

    pub(crate) fn parse(&self, text: &str) -> Result<Value, ConfigError> {
        let text = text.trim();
        let refuse = |text: &str, reason| ConfigError::invalid(self.name, text, reason);
        let value = self.kind.parse(text).map_err(|reason| refuse(text, reason))?;
        match self.allowed.check(&value) {
            Ok(()) => Ok(value),
            Err(reason) => Err(refuse(&value.to_text().unwrap_or_default(), reason)),
        }
    }
}

impl Kind {
    fn parse(self, text: &str) -> Result<Value, String> {
        let not_a_number =
            || format!("Not a number of type {}", format!("{self:?}").to_uppercase());
        match self {
            Self::Boolean => (text.to_ascii_lowercase().parse().map(Value::Boolean))
                .map_err(|_| "Expected value to be either true or false".into()),
            Self::Short => text.parse::<i16>().map(Value::from).map_err(|_| not_a_number()),
            Self::Int => text.parse::<i32>().map(Value::from).map_err(|_| not_a_number()),
            Self::Long => text.parse::<i64>().map(Value::from).map_err(|_| not_a_number()),
            Self::Double => (text.parse::<f64>().ok().filter(|number| !number.is_nan()))
                .map(Value::Double)
                .ok_or_else(not_a_number),
            Self::String | Self::Class | Self::Password => Ok(Value::Text(text.into())),
            Self::List => Ok(Value::List(list_items(text).map(String::from).collect())),
        }
    }
}

/// The items of a list with commas, without their spaces.
pub fn list_items(text: &str) -> impl Iterator<Item = &str> {
    let text = text.trim();
    text.split(',').map(str::trim).filter(move |_| !text.is_empty())
}

impl Allowed {
    fn check(self, value: &Value) -> Result<(), String> {
        match self {
            Self::AtLeast(min) | Self::Between(min, _) if value.as_double() < min as f64 => {
                Err(format!("Value must be at least {min}"))
            }
            Self::Between(_, max) if value.as_double() > max as f64 => {
                Err(format!("Value must be no more than {max}"))
            }
            Self::OneOf(words) if value.items().iter().any(|item| !words.contains(&&**item)) => {
                Err(format!("String must be one of: {}", words.join(", ")))
            }
            Self::Such(rule, holds) if !holds(value) => Err(format!("Value must be {rule}")),
            _ => Ok(()),
        }
    }
}
