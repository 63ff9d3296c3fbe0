//! The state that follows from a log's batches. Appends and recovery build it with the same code.

use klamm_protocol::records::{BatchHeader, Marker};

use crate::epochs::Epochs;
use crate::producers::{AbortedTransactions, Producers};

#[derive(Default)]
pub(crate) struct DerivedState {
    pub(crate) epochs: Epochs,
    pub(crate) producers: Producers,
    pub(crate) aborted: AbortedTransactions,
}

impl DerivedState {
    /// Accounts for the next batch of the log.
    pub(crate) fn apply(&mut self, batch: &BatchHeader, marker: Option<Marker>) {
        if let Some(epoch) = batch.leader_epoch() {
            self.epochs.assign(epoch, batch.base_offset());
        }
        if let Some(aborted) = self.producers.apply(batch, marker) {
            self.aborted.push(aborted);
        }
    }
}
