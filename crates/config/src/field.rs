//! The Rust types that the fields of the settings hold their values in.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use klamm_protocol::BrokerId;
use klamm_protocol::records::{Compression, TimestampType};

use crate::setting::Setting;
use crate::value::Value;

/// The type of a field. The value has already passed its setting's checks.
pub(crate) trait Field {
    fn read(value: &Value, setting: &Setting) -> Self;
}

macro_rules! integer_fields {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn read(value: &Value, _: &Setting) -> Self {
                value.as_integer().try_into().unwrap_or_default()
            }
        }
    )*};
}

integer_fields!(i16, i32, i64, u32, u64, usize);

impl Field for bool {
    fn read(value: &Value, _: &Setting) -> Self {
        *value == Value::Boolean(true)
    }
}

impl Field for f64 {
    fn read(value: &Value, _: &Setting) -> Self {
        value.as_double()
    }
}

impl Field for String {
    fn read(value: &Value, _: &Setting) -> Self {
        value.as_text().into()
    }
}

impl Field for PathBuf {
    fn read(value: &Value, _: &Setting) -> Self {
        value.as_text().into()
    }
}

impl Field for Vec<String> {
    fn read(value: &Value, _: &Setting) -> Self {
        value.items().to_vec()
    }
}

/// Text that is never printed.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("[hidden]")
    }
}

impl Field for Secret {
    fn read(value: &Value, _: &Setting) -> Self {
        Self::new(value.as_text())
    }
}

impl Field for Duration {
    fn read(value: &Value, setting: &Setting) -> Self {
        let millis = value.as_integer().saturating_mul(setting.millis_per_unit());
        Self::from_millis(millis.try_into().unwrap_or_default())
    }
}

impl<T: Field> Field for Option<T> {
    fn read(value: &Value, setting: &Setting) -> Self {
        (!value.is_none()).then(|| T::read(value, setting))
    }
}

impl Field for Option<Compression> {
    fn read(value: &Value, _: &Setting) -> Self {
        match value.as_text() {
            "uncompressed" => Some(Compression::None),
            "gzip" => Some(Compression::Gzip),
            "snappy" => Some(Compression::Snappy),
            "lz4" => Some(Compression::Lz4),
            "zstd" => Some(Compression::Zstd),
            _ => None,
        }
    }
}

impl Field for TimestampType {
    fn read(value: &Value, _: &Setting) -> Self {
        if value.as_text() == "LogAppendTime" { Self::LogAppendTime } else { Self::CreateTime }
    }
}

/// What happens to old records. With neither, they are kept for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleanupPolicy {
    pub delete: bool,
    pub compact: bool,
}

impl Field for CleanupPolicy {
    fn read(value: &Value, _: &Setting) -> Self {
        let has = |word| value.items().iter().any(|item| item == word);
        Self { delete: has("delete"), compact: has("compact") }
    }
}

/// Which replica a consumer is sent to read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplicaSelector {
    Leader,
    RackAware,
}

impl ReplicaSelector {
    pub(crate) fn parse(value: &Value) -> Option<Self> {
        match value.as_text() {
            "" => Some(Self::Leader),
            "org.apache.kafka.common.replica.RackAwareReplicaSelector" => Some(Self::RackAware),
            _ => None,
        }
    }
}

impl Field for ReplicaSelector {
    fn read(value: &Value, _: &Setting) -> Self {
        Self::parse(value).unwrap_or(Self::Leader)
    }
}

/// The replicas of a topic to which a replication throttle applies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ThrottledReplicas {
    All,
    Listed(BTreeSet<(i32, BrokerId)>),
}

impl ThrottledReplicas {
    pub fn contains(&self, partition: i32, broker: BrokerId) -> bool {
        match self {
            Self::All => true,
            Self::Listed(replicas) => replicas.contains(&(partition, broker)),
        }
    }

    pub(crate) fn parse(value: &Value) -> Option<Self> {
        if value.items() == ["*"] {
            return Some(Self::All);
        }
        let id = |text: &str| text.parse::<i32>().ok().filter(|id| *id >= 0);
        let replicas = value.items().iter().filter(|item| !item.is_empty()).map(|item| {
            let (partition, broker) = item.split_once(':')?;
            Some((id(partition)?, BrokerId(id(broker)?)))
        });
        replicas.collect::<Option<_>>().map(Self::Listed)
    }
}

impl Field for ThrottledReplicas {
    fn read(value: &Value, _: &Setting) -> Self {
        Self::parse(value).unwrap_or(Self::Listed(BTreeSet::new()))
    }
}
