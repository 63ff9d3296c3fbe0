//! The `.kafka_cleanshutdown` file, which exists only between a clean stop and the next start.

use std::path::Path;

use klamm_protocol::Incarnation;

use crate::error::Result;
use crate::storage::{Storage, SyncMode};

pub const CLEAN_STOP: &str = ".kafka_cleanshutdown";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LastStop {
    Clean,
    Unclean,
}

pub(crate) fn last_stop(storage: &Storage, dir: &Path) -> Result<LastStop> {
    let file = storage.open(&dir.join(CLEAN_STOP))?;
    Ok(if file.is_some() { LastStop::Clean } else { LastStop::Unclean })
}

/// The incarnation that stopped cleanly. `None` if the file is missing or damaged.
pub(crate) fn read(storage: &Storage, dir: &Path) -> Result<Option<Incarnation>> {
    Ok(storage.read(&dir.join(CLEAN_STOP))?.and_then(|bytes| decode(&bytes)))
}

/// Kafka on ZooKeeper names no incarnation, and before 3.7 left the file empty.
fn decode(bytes: &[u8]) -> Option<Incarnation> {
    if bytes.is_empty() {
        return Some(Incarnation::KAFKA);
    }
    let json: serde_json::Value = serde_json::from_slice(bytes).ok()?;
    Some(Incarnation::from_wire(json["brokerEpoch"].as_i64()?).unwrap_or(Incarnation::KAFKA))
}

pub(crate) fn write(storage: &Storage, dir: &Path, incarnation: Option<Incarnation>) -> Result<()> {
    let json = format!(r#"{{"version":0,"brokerEpoch":{}}}"#, Incarnation::to_wire(incarnation));
    storage.replace(&dir.join(CLEAN_STOP), json.as_bytes(), SyncMode::Synced)?;
    storage.sync_dir(dir)
}

/// Syncs `dir` even if the file was not there.
pub(crate) fn remove(storage: &Storage, dir: &Path) -> Result<()> {
    storage.remove(&dir.join(CLEAN_STOP))?;
    storage.sync_dir(dir)
}
