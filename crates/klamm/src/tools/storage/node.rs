//! The few settings that `kafka-storage` reads. As in Kafka, only the file counts. It may be that of
//! a controller, which would be no valid file for a broker.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};

use klamm_config::read_properties;
use klamm_config::translation::list_items;
use klamm_protocol::BrokerId;

use crate::result::CliResult;

/// A broker without `log.dirs` finds its data there too.
const KAFKAS_DEFAULT: &str = "/tmp/kafka-logs";

pub(super) struct NodeSettings {
    pub(super) id: Option<BrokerId>,
    pub(super) is_controller: bool,
    pub(super) has_static_voters: bool,
    pub(super) metadata_dir: PathBuf,
    /// With `metadata_dir`.
    pub(super) dirs: BTreeSet<PathBuf>,
}

impl NodeSettings {
    pub(super) fn read(file: &Path) -> CliResult<Self> {
        let properties = read_properties(file)?;
        let get = |key: &str| properties.get(key).map(|it| it.trim()).filter(|it| !it.is_empty());
        let log_dirs = get("log.dirs").or(get("log.dir")).unwrap_or(KAFKAS_DEFAULT);
        let metadata_dir = get("metadata.log.dir").or(list_items(log_dirs).next());
        let metadata_dir = metadata_dir.ok_or("log.dirs names no directory.")?;
        let dirs = list_items(log_dirs).chain([metadata_dir]).map(path::absolute);
        let id = get("node.id").or(get("broker.id")).and_then(|id| id.parse().ok());
        let roles = get("process.roles").unwrap_or_default();
        Ok(Self {
            id: id.and_then(BrokerId::from_wire),
            is_controller: list_items(roles).any(|role| role == "controller"),
            has_static_voters: get("controller.quorum.voters").is_some(),
            metadata_dir: path::absolute(metadata_dir)?,
            dirs: dirs.collect::<Result<_, _>>()?,
        })
    }
}
