//! The JSON files that people write for the tools, and JSON with its keys in Kafka's order.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs;
use std::path::Path;

use klamm_metadata::check_topic_name;
use klamm_protocol::{TopicName, TopicPartition};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::java::joined;
use crate::result::CliResult;

/// A legal name for a topic, which may have had spaces around it.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Topic(pub(super) TopicName);

impl TryFrom<String> for Topic {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        check_topic_name(name.trim()).map_err(|_| format!("{name:?} cannot be a topic's name"))?;
        Ok(Self(name.trim().into()))
    }
}

/// Every file may have a `version`, which is 1.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> CliResult<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<i64>,
    }
    let parse = || -> CliResult<T> {
        let bytes = fs::read(path)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        match serde_json::from_str::<Versioned>(&text)?.version {
            None | Some(1) => Ok(serde_json::from_str(&text)?),
            Some(version) => Err(format!("its version is {version}, and only 1 is known").into()),
        }
    };
    parse().map_err(|error| format!("{}: {error}", path.display()).into())
}

/// A file's list of `partitions`, none of which may come twice.
pub(super) fn read_partitions<T: DeserializeOwned>(
    path: &Path,
    partition_of: impl Fn(&T) -> TopicPartition,
) -> CliResult<BTreeMap<TopicPartition, T>> {
    #[derive(Deserialize)]
    struct File<T> {
        partitions: Vec<T>,
    }
    let mut entries = BTreeMap::new();
    for entry in read::<File<T>>(path)?.partitions {
        let partition = partition_of(&entry);
        if entries.insert(partition.clone(), entry).is_some() {
            return Err(format!("{}: {partition} is listed twice", path.display()).into());
        }
    }
    Ok(entries)
}

/// Keeps its keys in the order in which they were added.
#[derive(Default)]
pub(super) struct Object(Vec<String>);

impl Object {
    pub(super) fn with(self, key: &str, value: impl Into<Value>) -> Self {
        self.nested(key, value.into())
    }

    pub(super) fn with_if(self, is_present: bool, key: &str, value: impl Into<Value>) -> Self {
        if is_present { self.with(key, value) } else { self }
    }

    pub(super) fn with_all(self, key: &str, items: impl IntoIterator<Item = Self>) -> Self {
        self.nested(key, format!("[{}]", joined(items, ",")))
    }

    /// `json` is written as it is.
    pub(super) fn nested(mut self, key: &str, json: impl Display) -> Self {
        self.0.push(format!("\"{key}\":{json}"));
        self
    }
}

impl Display for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{{{}}}", self.0.join(","))
    }
}
