//! Which segments a partition's directory should have, and what is known of each without reading it.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use klamm_protocol::Offset;

use crate::dir::CheckpointOffsets;
use crate::epochs::{Epochs, KnownEpochs};
use crate::error::Result;
use crate::partition_dir::{Inventory, Listing, PartitionDir};
use crate::segment::MAX_RELATIVE_OFFSET;
use crate::storage::checksum::Checksum;

pub(super) struct Layout {
    /// Of the segments that exist, and of those that are missing. Never empty.
    pub(super) bases: BTreeSet<Offset>,
    pub(super) inventory: Inventory,
    pub(super) offsets: CheckpointOffsets,
    pub(super) is_marked_lost: bool,
    pub(super) epochs: KnownEpochs,
}

/// What is known of the offsets of one segment's batches.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    pub(super) base: Offset,
    /// No batch goes past this.
    pub(super) limit: Offset,
    /// The batches reach this offset. If the file ends before, records are lost.
    pub(super) reach: Offset,
    /// Damage from here on is a write that a crash has torn.
    pub(super) recovery_point: Offset,
    pub(super) is_last: bool,
}

impl Layout {
    /// Changes no file. Blocks.
    pub(super) fn read(dir: &PartitionDir, mut offsets: CheckpointOffsets) -> Result<Self> {
        let (listing, inventory) = (Listing::read(dir)?, dir.inventory().get());
        offsets.recovery_point = offsets.recovery_point.max(inventory.sealed_below());
        if listing.is_marked_lost {
            // The log will go on after every offset that is known to have been used.
            offsets.recovery_point = offsets.recovery_point.max(offsets.high_watermark);
        }
        let mut bases = listing.segments;
        let wanted = inventory.all_sealed().filter(|(_, sealed)| sealed.end > offsets.start);
        bases.extend(wanted.map(|(base, _)| base));
        match bases.last() {
            Some(last) => bases.extend(inventory.base_after(*last)),
            None => drop(bases.insert(offsets.start)),
        }

        let file = dir.storage().read(&dir.epochs_path())?;
        let file = file.filter(|bytes| inventory.epochs == Some(Checksum::of(bytes)));
        let epochs =
            file.and_then(|bytes| Epochs::decode(&bytes)).zip(inventory.epoch_offsets.clone());
        let epochs = epochs.map(|(epochs, offsets)| epochs.known_in(offsets)).unwrap_or_default();
        Ok(Self { bases, inventory, offsets, is_marked_lost: listing.is_marked_lost, epochs })
    }

    /// The base of the segment that has `offset`, or would have it.
    pub(super) fn base_for(&self, offset: Offset) -> Offset {
        let first = self.bases.first().expect("a layout has a segment");
        *self.bases.range(..=offset).next_back().unwrap_or(first)
    }

    pub(super) fn bases_after(&self, base: Offset) -> impl DoubleEndedIterator<Item = Offset> {
        self.bases.range((Excluded(base), Unbounded)).copied()
    }

    pub(super) fn expected(&self, base: Offset) -> Expected {
        let recovery_point = self.offsets.recovery_point;
        let (limit, reach) = match (self.inventory.sealed(base), self.bases_after(base).next()) {
            (Some(sealed), _) => (sealed.end, sealed.end),
            // Compaction may have left a gap before the next segment.
            (None, Some(next)) => (next, base),
            (None, None) => (base + MAX_RELATIVE_OFFSET + 1, recovery_point),
        };
        let is_last = self.bases.last() == Some(&base);
        Expected { base, limit, reach, recovery_point, is_last }
    }
}
