//! A directory's `meta.properties`: whose it is, and how far its import has come.

use std::path::Path;

use klamm_config::{Properties, read_properties};
use klamm_log::{IMPORTED_VERSION, IMPORTING_VERSION, META_PROPERTIES};
use klamm_protocol::BrokerId;

use crate::error::{KraftError, Result};
use crate::files;

/// What the file's `version` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Klamm's, Kafka's on ZooKeeper, or that of a broker which went from there to KRaft.
    Plain,
    Kraft,
    /// Kafka refuses it, and its import is unfinished.
    Fenced,
    Imported,
}

impl Stage {
    const ALL: [Self; 4] = [Self::Plain, Self::Kraft, Self::Fenced, Self::Imported];

    fn version(self) -> &'static str {
        match self {
            Self::Plain => "0",
            Self::Kraft => "1",
            Self::Fenced => IMPORTING_VERSION,
            Self::Imported => IMPORTED_VERSION,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Identity {
    pub stage: Stage,
    pub cluster_id: Option<String>,
    pub node: Option<BrokerId>,
    /// The whole file.
    pub properties: Properties,
}

impl Identity {
    /// `None` if the directory has no such file. Blocks.
    pub fn read(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(META_PROPERTIES);
        if !path.try_exists().map_err(KraftError::io("read", &path))? {
            return Ok(None);
        }
        let properties = read_properties(&path)?;
        let get = |key: &str| properties.get(key).map(|text| text.trim());
        let version = get("version").unwrap_or(Stage::Plain.version());
        let Some(stage) = Stage::ALL.into_iter().find(|stage| stage.version() == version) else {
            return Err(KraftError::unusable(&path, format!("version {version:?} is unknown")));
        };
        let node = get("node.id").or(get("broker.id")).and_then(|id| id.parse().ok());
        let cluster_id = get("cluster.id").map(str::to_owned);
        Ok(Some(Self { stage, cluster_id, node: node.and_then(BrokerId::from_wire), properties }))
    }

    /// Moves to `stage` and writes the file, with the keys that it had. Blocks.
    pub(crate) fn write(&mut self, dir: &Path, stage: Stage) -> Result<()> {
        let mut properties = self.properties.clone();
        properties.insert("version".into(), stage.version().into());
        properties.extend(self.cluster_id.clone().map(|id| ("cluster.id".into(), id)));
        let key = if stage == Stage::Imported { "broker.id" } else { "node.id" };
        properties.extend(self.node.map(|id| (key.into(), id.to_string())));
        let mut bytes = Vec::new();
        let mut writer = java_properties::PropertiesWriter::new(&mut bytes);
        (properties.iter().try_for_each(|(key, value)| writer.write(key, value)))
            .and_then(|()| writer.finish())
            .expect("a vector takes any bytes");
        files::replace(dir, META_PROPERTIES, &bytes, 0o644)?;
        (self.stage, self.properties) = (stage, properties);
        Ok(())
    }
}
