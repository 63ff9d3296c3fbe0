//! Finds the files in a partition's directory, and clears up after interrupted work.

use std::collections::BTreeSet;

use klamm_protocol::Offset;

use super::PartitionDir;
use crate::error::Result;
use crate::segment::{Access, Extent};
use crate::storage::LogFile;
use crate::storage::names::{
    CLEANED, DELETED, FileKind, INVENTORY, KEPT_APPENDS, LOST, SWAP, TEMPORARY, TRUNCATING,
};

#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) segments: BTreeSet<Offset>,
    pub(crate) snapshots: BTreeSet<Offset>,
    pub(crate) txn_indexes: BTreeSet<Offset>,
    pub(crate) has_kept_appends: bool,
    pub(crate) is_marked_lost: bool,
    indexes: BTreeSet<Offset>,
    /// Compacted segments that are whole, and have yet to take the place of the old ones.
    swaps: BTreeSet<Offset>,
    first_cleaned: Option<Offset>,
    leftovers: Vec<String>,
}

impl Listing {
    pub(crate) fn read(dir: &PartitionDir) -> Result<Self> {
        let mut listing = Self::default();
        dir.storage().list(dir.path())?.into_iter().for_each(|entry| listing.add(entry.name));
        Ok(listing)
    }

    fn add(&mut self, name: String) {
        if let Some((kind, offset)) = FileKind::parse(&name) {
            match kind {
                FileKind::Log => self.segments.insert(offset),
                FileKind::Snapshot => self.snapshots.insert(offset),
                FileKind::TxnIndex => self.txn_indexes.insert(offset),
                FileKind::OffsetIndex | FileKind::TimeIndex => self.indexes.insert(offset),
            };
            return;
        }
        match name.as_str() {
            INVENTORY => return,
            KEPT_APPENDS => return self.has_kept_appends = true,
            LOST => return self.is_marked_lost = true,
            _ => {}
        }
        let Some((stem, stage @ (TEMPORARY | DELETED | CLEANED | SWAP))) = name.rsplit_once('.')
        else {
            return;
        };
        match (stage, FileKind::parse(stem)) {
            (SWAP, Some((FileKind::Log, base))) => drop(self.swaps.insert(base)),
            (CLEANED, Some((_, base))) => drop(self.first_cleaned.get_or_insert(base)),
            _ => {}
        }
        self.leftovers.push(name);
    }

    pub(crate) fn has_swap(&self) -> bool {
        !self.swaps.is_empty()
    }

    /// Lists a directory once every compaction in it is finished or undone.
    pub(crate) fn clean_up(dir: &PartitionDir) -> Result<Self> {
        let mut listing = Self::read(dir)?;
        if listing.leftovers.iter().any(|name| name == TRUNCATING) {
            let sync = |base: &Offset| dir.storage().sync(&dir.file(FileKind::Log, *base));
            listing.segments.iter().try_for_each(sync)?;
            dir.sync()?;
        }
        // Kafka may rename several new segments, last first. They count only once all are renamed.
        let is_committed =
            |base: &&Offset| listing.first_cleaned.is_none_or(|first| **base < first);
        let committed: Vec<Offset> = listing.swaps.iter().filter(is_committed).copied().collect();
        for base in committed {
            listing.finish_swap(dir, base)?;
            listing = Self::read(dir)?;
        }
        // `.cleaned` files go last: without them, a crash here would make a `.log.swap` count.
        listing.leftovers.sort_by_key(|name| name.ends_with(CLEANED));
        for name in &listing.leftovers {
            dir.storage().remove(&dir.path().join(name))?;
        }
        for base in (&listing.indexes | &listing.txn_indexes).difference(&listing.segments) {
            // A segment that is lost may still be healed, and then needs its transaction index.
            if !dir.inventory().lists(*base) {
                dir.remove_indexes(*base)?;
            }
        }
        listing.txn_indexes.retain(|base| listing.segments.contains(base));
        Ok(listing)
    }

    fn finish_swap(&self, dir: &PartitionDir, base: Offset) -> Result<()> {
        let path = dir.file(FileKind::Log, base).with_added_extension(SWAP);
        let file = LogFile::existing(dir.storage(), path);
        let extent = Extent::of_file(file, base)?;
        let (mut scanner, mut end) = (extent.scan(Access::Sequential)?, base + 1);
        while let Some(header) = scanner.header()? {
            end = header.next_offset();
            scanner.skip(&header);
        }
        tracing::info!("Finishing the compaction of {:?} at offset {base}", dir.path());
        dir.swap_in(base, self.segments.range(base + 1..end).copied())
    }
}
