//! The features that Kafka 3.9 lacks, which are off on a tree that was taken over from it.

use super::ClusterImage;
use crate::znode::{Path, klamm};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// Level 1 is the consumer protocol (KIP-848).
    GroupVersion,
    /// Level 2 is transactions v2 (KIP-890). Level 1 changes nothing in Klamm.
    TransactionVersion,
}

impl Feature {
    pub const ALL: [Self; 2] = [Self::GroupVersion, Self::TransactionVersion];

    pub fn name(self) -> &'static str {
        match self {
            Self::GroupVersion => "group.version",
            Self::TransactionVersion => "transaction.version",
        }
    }

    pub fn max_level(self) -> i16 {
        match self {
            Self::GroupVersion => 1,
            Self::TransactionVersion => 2,
        }
    }
}

impl ClusterImage {
    /// Whether Kafka has ever run on this tree. Only a takeover makes the znode of the levels,
    /// and an import of a KRaft cluster that lacks a feature.
    pub fn is_taken_over(&self) -> bool {
        self.znodes.stat(&Path::Features).is_some()
    }

    /// At 0 the feature is off. On a tree that Kafka has never run on, every feature is on.
    pub fn feature_level(&self, feature: Feature) -> i16 {
        if !self.is_taken_over() {
            return feature.max_level();
        }
        let stored = self.znodes.get::<klamm::Features>(&Path::Features);
        let level = stored.and_then(|stored| stored.levels.get(feature.name()));
        level.map_or(0, |&level| level.clamp(0, feature.max_level()))
    }

    /// Grows whenever the levels are written.
    pub fn features_epoch(&self) -> i64 {
        self.znodes.stat(&Path::Features).map_or(0, |stat| stat.mzxid)
    }
}
