//! The directory that a replica's log is in.

use super::Replica;
use crate::LogUsage;

impl Replica {
    pub(crate) fn usage(&self) -> Vec<LogUsage> {
        let Ok(state) = self.lock() else { return Vec::new() };
        let (partition, log) = (self.partition.clone(), &state.log);
        vec![LogUsage { partition, dir: log.dir(), size: log.size(), lag: None }]
    }
}
