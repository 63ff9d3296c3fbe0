//! The latest writes that a broker has seen, by which it can tell later that the tree has gone back.
//!
//! Logs alone do not show that. An ISR changes within a leader epoch, and an epoch may have no record.

use std::cmp::Reverse;

use klamm_protocol::{BrokerId, LeaderEpoch};
use klamm_store::Stat;
use serde::{Deserialize, Serialize};

use crate::ClusterImage;
use crate::znode::{Path, klamm};

/// More than one, since a backup may lack the topic of the very latest.
const STATES_KEPT: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenWrites {
    highest_epoch: i32,
    writes: Vec<SeenWrite>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct SeenWrite {
    path: String,
    czxid: i64,
    mzxid: i64,
    version: i32,
}

impl SeenWrites {
    /// The broker's admission, and the partition states that were last rewritten.
    pub fn of(image: &ClusterImage, broker: BrokerId) -> Self {
        let with_stat = |path| Some((path, image.znodes.stat(path)?));
        let all = image.znodes.paths(Path::State("".into(), i32::MIN)..);
        let states = all.take_while(|path| matches!(path, Path::State(..))).filter_map(with_stat);
        let mut kept: Vec<_> = states.filter(|(_, stat)| stat.version > 0).collect();
        kept.sort_by_key(|(_, stat)| Reverse(stat.mzxid));
        kept.truncate(STATES_KEPT);
        let admission = Path::Admission(broker);
        kept.extend(image.znodes.stat(&admission).map(|stat| (&admission, stat)));
        let writes = kept.into_iter().map(|(path, Stat { czxid, mzxid, version, .. })| SeenWrite {
            path: path.to_string(),
            czxid,
            mzxid,
            version,
        });
        Self { highest_epoch: image.highest_epoch().0, writes: writes.collect() }
    }

    pub fn highest_epoch(&self) -> LeaderEpoch {
        LeaderEpoch(self.highest_epoch)
    }

    /// The path of a znode that has lost one of these writes.
    pub fn lost_in(&self, image: &ClusterImage) -> Option<&str> {
        let lost = self.writes.iter().find(|write| write.is_lost_in(image));
        lost.map(|write| write.path.as_str())
    }

    pub fn encode(&self) -> Vec<u8> {
        klamm::encode(self)
    }

    pub fn decode(data: &[u8]) -> Result<Self, String> {
        klamm::decode(data)
    }
}

impl SeenWrite {
    /// A znode that is missing or was created again proves nothing, since it may have been deleted.
    fn is_lost_in(&self, image: &ClusterImage) -> bool {
        let stat = Path::parse(&self.path).and_then(|path| image.znodes.stat(&path));
        let Some(stat) = stat.filter(|stat| stat.czxid == self.czxid) else { return false };
        let is_older = stat.version < self.version || stat.mzxid < self.mzxid;
        let is_another_write = stat.version == self.version && stat.mzxid != self.mzxid;
        is_older || is_another_write
    }
}
