//! The log directories that get no new replicas (KIP-1066).

use std::path::{self, Path};

use crate::{BrokerConfig, ConfigError};

pub const CORDONED: &str = "cordoned.log.dirs";

impl BrokerConfig {
    pub fn is_cordoned(&self, dir: &Path) -> bool {
        self.cordoned_log_dirs.iter().any(|entry| entry == "*" || is_same(entry, dir))
    }

    /// Whether the broker has no directory for a new replica.
    pub fn is_fully_cordoned(&self) -> bool {
        self.log_dirs.iter().all(|dir| self.is_cordoned(dir))
    }

    pub(crate) fn check_cordoned_dirs(&self) -> Result<(), ConfigError> {
        let is_ours = |entry: &&String| self.log_dirs.iter().any(|dir| is_same(entry, dir));
        match self.cordoned_log_dirs.iter().find(|entry| !is_ours(entry)) {
            Some(_) if self.cordoned_log_dirs != ["*"] => {
                Err(self.layers.refuse(CORDONED, "It must be entries of log.dirs, or * alone"))
            }
            _ => Ok(()),
        }
    }
}

/// `log.dirs` may be relative, and DescribeLogDirs gives absolute paths.
fn is_same(entry: &str, dir: &Path) -> bool {
    path::absolute(entry).is_ok_and(|entry| path::absolute(dir).is_ok_and(|dir| dir == entry))
}
