//! A value that is built from files, and built again when one of them changes.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_config::ConfigError;
use parking_lot::Mutex;

type Build<T> = Box<dyn Fn() -> Result<T, ConfigError> + Send + Sync>;

/// What changes when a file is written, replaced, or reached through a link that has moved.
type FileVersion = Option<(u64, u64, i64, i64)>;

/// The files are looked at when the value is asked for, so an idle broker does nothing.
pub(crate) struct Reloading<T> {
    paths: Vec<PathBuf>,
    build: Build<T>,
    latest: Mutex<(Vec<FileVersion>, Arc<T>)>,
}

impl<T> Reloading<T> {
    pub(crate) fn new(
        paths: Vec<PathBuf>,
        build: impl Fn() -> Result<T, ConfigError> + Send + Sync + 'static,
    ) -> Result<Self, ConfigError> {
        let latest = Mutex::new((file_versions(&paths), Arc::new(build()?)));
        Ok(Self { paths, build: Box::new(build), latest })
    }

    /// Blocks. While the files are broken, the last good value stays in use.
    pub(crate) fn get(&self) -> Arc<T> {
        let mut latest = self.latest.lock();
        let file_versions = file_versions(&self.paths);
        if file_versions != latest.0 {
            latest.0 = file_versions;
            match (self.build)() {
                Ok(value) => {
                    tracing::info!("Reloaded {:?}", self.paths);
                    latest.1 = Arc::new(value);
                }
                Err(error) => tracing::warn!("What was loaded before stays in use: {error}"),
            }
        }
        Arc::clone(&latest.1)
    }
}

fn file_versions(paths: &[PathBuf]) -> Vec<FileVersion> {
    let file_version =
        |file: fs::Metadata| (file.ino(), file.size(), file.ctime(), file.ctime_nsec());
    paths.iter().map(|path| fs::metadata(path).ok().map(file_version)).collect()
}
