//! The cluster and the broker that a log directory belongs to, in `meta.properties`.

use std::path::Path;

use klamm_protocol::BrokerId;

use crate::error::{LogError, Result};
use crate::storage::{Storage, SyncMode};

pub const META_PROPERTIES: &str = "meta.properties";
/// The `version` of a directory that was KRaft's. Kafka refuses it, and would run on version 0.
pub const IMPORTED_VERSION: &str = "klamm";
/// The `version` of a KRaft directory that Kafka already refuses, and whose import is unfinished.
pub const IMPORTING_VERSION: &str = "klamm-importing";

/// Old versions of Kafka wrote no cluster id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Identity {
    pub(crate) cluster_id: Option<String>,
    pub(crate) broker_id: Option<BrokerId>,
}

impl Identity {
    /// Fails if `self`, found in `path`, contradicts `expected`.
    pub(crate) fn check(&self, expected: &Self, path: &Path) -> Result<()> {
        let path = path.to_owned();
        if let Some((stored, expected)) = self.cluster_id.clone().zip(expected.cluster_id.clone())
            && stored != expected
        {
            return Err(LogError::OtherCluster { path, stored, expected });
        }
        match self.broker_id.zip(expected.broker_id) {
            Some((stored, expected)) if stored != expected => {
                Err(LogError::OtherBroker { path, stored, expected })
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn or(self, other: Self) -> Self {
        let cluster_id = self.cluster_id.or(other.cluster_id);
        Self { cluster_id, broker_id: self.broker_id.or(other.broker_id) }
    }

    pub(crate) fn read(storage: &Storage, dir: &Path) -> Result<Self> {
        let path = dir.join(META_PROPERTIES);
        let Some(bytes) = storage.read(&path)? else { return Ok(Self::default()) };
        let malformed = |reason: String| LogError::Malformed { path: path.clone(), reason };
        let properties = java_properties::read(&bytes[..]).map_err(|e| malformed(e.to_string()))?;
        let get = |key| properties.get(key).map(|value| value.trim());
        match get("version") {
            None | Some("0" | IMPORTED_VERSION) => {}
            Some("1" | IMPORTING_VERSION) => return Err(LogError::Kraft(dir.to_owned())),
            Some(other) => return Err(malformed(format!("version {other:?} is unknown"))),
        }
        let parse = |id: &str| id.parse().map_err(|_| malformed(format!("broker.id is {id:?}")));
        let broker_id = get("broker.id").map(parse).transpose()?.and_then(BrokerId::from_wire);
        Ok(Self { cluster_id: get("cluster.id").map(str::to_owned), broker_id })
    }

    pub(crate) fn write(
        storage: &Storage,
        dir: &Path,
        cluster_id: &str,
        broker_id: BrokerId,
    ) -> Result<()> {
        let mut bytes = Vec::new();
        let mut writer = java_properties::PropertiesWriter::new(&mut bytes);
        let broker_id = broker_id.to_string();
        [("version", "0"), ("broker.id", &broker_id), ("cluster.id", cluster_id)]
            .into_iter()
            .try_for_each(|(key, value)| writer.write(key, value))
            .and_then(|()| writer.finish())
            .expect("a vector takes any bytes");
        storage.replace(&dir.join(META_PROPERTIES), &bytes, SyncMode::Synced)?;
        storage.sync_dir(dir)
    }
}
