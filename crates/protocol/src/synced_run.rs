//! What a broker that has crashed can still vouch for.

use std::collections::BTreeSet;

use crate::{Incarnation, PartitionId};

/// An incarnation of a broker that synced each record before it counted it. Its replicas have lost
/// nothing in the crash that ended it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyncedRun {
    pub incarnation: Incarnation,
    /// The exceptions: logs that acknowledged from the page cache, or are missing or cut short.
    pub incomplete: BTreeSet<PartitionId>,
}
