//! Where Bitnami's image looks for configuration files.

use std::path::{Path, PathBuf};

use crate::container::variables::Variables;

/// The image copies the mounted directory over this one.
pub(in crate::container) const CONFIG_DIR: &str = "/opt/bitnami/kafka/config";

pub(in crate::container) fn mounted_dir(variables: &Variables) -> PathBuf {
    variables
        .get("KAFKA_MOUNTED_CONF_DIR")
        .map_or("/bitnami/kafka/config".into(), |it| it.text.into())
}

/// A file of the image's configuration, wherever it is mounted.
pub(super) fn config_file(variables: &Variables, name: impl AsRef<Path>) -> Option<PathBuf> {
    let dirs = [mounted_dir(variables), CONFIG_DIR.into()];
    dirs.iter().map(|dir| dir.join(&name)).find(|path| path.exists())
}
