//! Where a broker keeps its data when its settings file does not say.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use klamm_protocol::BrokerId;
use rustix::process::geteuid;

use crate::ConfigError;
use crate::properties_file::read_properties;

/// Kafka's default. Anybody can write to `/tmp`, and many systems empty it when they start.
const KAFKAS_DEFAULT: &str = "/tmp/kafka-logs";
const IDENTITY_FILE: &str = "meta.properties";

/// Kafka's default directory, if it already holds this broker's data. `id` is the broker's id, if
/// it was given one, and `default` the directory that it would otherwise use.
pub(crate) fn earlier_data(
    id: Option<BrokerId>,
    default: &Path,
) -> Result<Option<PathBuf>, ConfigError> {
    let earlier = Path::new(KAFKAS_DEFAULT);
    if !holds_data_of(earlier, id) {
        return Ok(None);
    }
    let owner = earlier.symlink_metadata().map(|metadata| metadata.uid());
    let doubt = if !owner.is_ok_and(|owner| owner == geteuid().as_raw() || owner == 0) {
        "holds data for this broker's id, but belongs to another user".into()
    } else if holds_data_of(default, id) {
        format!("holds this broker's data, and so does {}", default.display())
    } else {
        return Ok(Some(earlier.into()));
    };
    let reason = format!("{KAFKAS_DEFAULT} {doubt}: set log.dirs to the directory to use");
    Err(ConfigError::invalid("log.dirs", "null", reason))
}

/// An identity file that is there and cannot be read may be this broker's.
fn holds_data_of(dir: &Path, id: Option<BrokerId>) -> bool {
    let file = dir.join(IDENTITY_FILE);
    let Ok(identity) = read_properties(&file) else { return file.exists() };
    let stored_id = identity.get("broker.id").or(identity.get("node.id"));
    id.zip(stored_id).is_none_or(|(id, stored_id)| stored_id.trim() == id.to_string())
}
