//! Whose a log directory is (`meta.properties`), and how its last run ended.

use std::path::{Path, PathBuf};

use klamm_protocol::{BrokerId, Incarnation};

use super::Dir;
use crate::error::{LogError, Result};
use crate::storage::Durability;

const META_PROPERTIES: &str = "meta.properties";
const CLEAN_STOP: &str = ".kafka_cleanshutdown";

/// Old versions of Kafka wrote no cluster id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Identity {
    pub(super) cluster_id: Option<String>,
    pub(super) broker_id: Option<BrokerId>,
}

impl Identity {
    /// Fails if `self`, found in `path`, contradicts `expected`.
    pub(super) fn check(&self, expected: &Self, path: &Path) -> Result<()> {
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

    pub(super) fn or(self, other: Self) -> Self {
        let cluster_id = self.cluster_id.or(other.cluster_id);
        Self { cluster_id, broker_id: self.broker_id.or(other.broker_id) }
    }
}

impl Dir {
    pub(super) fn read_identity(&self) -> Result<Identity> {
        let path = self.path.join(META_PROPERTIES);
        let Some(bytes) = self.storage.read(&path)? else { return Ok(Identity::default()) };
        let malformed = |reason: String| LogError::Malformed { path: path.clone(), reason };
        let properties = java_properties::read(&bytes[..]).map_err(|e| malformed(e.to_string()))?;
        let get = |key| properties.get(key).map(|value| value.trim());
        match get("version") {
            None | Some("0") => {}
            Some("1") => return Err(LogError::Kraft(self.path.clone())),
            Some(other) => return Err(malformed(format!("version {other:?} is unknown"))),
        }
        let parse = |id: &str| id.parse().map_err(|_| malformed(format!("broker.id is {id:?}")));
        let broker_id = get("broker.id").map(parse).transpose()?.and_then(BrokerId::from_wire);
        Ok(Identity { cluster_id: get("cluster.id").map(str::to_owned), broker_id })
    }

    pub(super) fn write_identity(&self, cluster_id: &str, broker_id: BrokerId) -> Result<()> {
        let mut bytes = Vec::new();
        let mut writer = java_properties::PropertiesWriter::new(&mut bytes);
        let broker_id = broker_id.to_string();
        [("version", "0"), ("broker.id", &broker_id), ("cluster.id", cluster_id)]
            .into_iter()
            .try_for_each(|(key, value)| writer.write(key, value))
            .and_then(|()| writer.finish())
            .expect("a vector takes any bytes");
        self.storage.replace(&self.path.join(META_PROPERTIES), &bytes, Durability::Synced)?;
        self.storage.sync_dir(&self.path)
    }

    fn clean_stop_path(&self) -> PathBuf {
        self.path.join(CLEAN_STOP)
    }

    /// `Some` after a clean stop, with the incarnation that stopped if the file is sound.
    pub(super) fn read_clean_stop(&self) -> Result<Option<Option<Incarnation>>> {
        let incarnation = |bytes: Vec<u8>| {
            // Kafka on ZooKeeper names none, and before 3.7 left the file empty.
            let mut named = None;
            if !bytes.is_empty() {
                let json: serde_json::Value = serde_json::from_slice(&bytes).ok()?;
                named = Incarnation::from_wire(json["brokerEpoch"].as_i64()?);
            }
            named.or(Some(Incarnation::KAFKA))
        };
        Ok(self.storage.read(&self.clean_stop_path())?.map(incarnation))
    }

    pub(super) fn write_clean_stop(&self, incarnation: Option<Incarnation>) -> Result<()> {
        let json =
            format!(r#"{{"version":0,"brokerEpoch":{}}}"#, Incarnation::to_wire(incarnation));
        self.storage.replace(&self.clean_stop_path(), json.as_bytes(), Durability::Synced)?;
        self.storage.sync_dir(&self.path)
    }

    /// Also makes the promotion of a copy durable.
    pub(super) fn remove_clean_stop(&self) -> Result<()> {
        self.storage.remove(&self.clean_stop_path())?;
        self.storage.sync_dir(&self.path)
    }
}
