//! The seam between a broker and all that is outside its process.

#![cfg_attr(not(feature = "testing"), expect(unreachable_pub))]

use std::sync::Arc;

use fastrand::Rng;
use klamm_log::{Disk, JournalLimits};
use klamm_metadata::Store;
use klamm_peer::Network;
use klamm_protocol::Clock;

/// What a broker runs on. Tests put parts here that they can make fail.
pub struct Machine {
    pub disk: Arc<dyn Disk>,
    pub network: Arc<dyn Network>,
    pub clock: Arc<dyn Clock>,
    /// In place of the store that the settings name.
    pub store: Option<Arc<dyn Store>>,
    /// Small ones let a short test fill a journal.
    pub journal: JournalLimits,
    pub rng: Rng,
}
