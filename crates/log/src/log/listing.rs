//! Finds the files in a partition's directory, and clears up after interrupted work.

use std::collections::BTreeSet;

use klamm_protocol::Offset;

use super::Folder;
use crate::error::Result;
use crate::segment::{Access, Extent};
use crate::storage::LogFile;
use crate::storage::names::{CLEANED, DELETED, FileKind, SWAP, TEMPORARY, TRUNCATING};

#[derive(Default)]
pub(crate) struct Listing {
    pub(super) segments: BTreeSet<Offset>,
    pub(super) snapshots: BTreeSet<Offset>,
    pub(super) txn_indexes: BTreeSet<Offset>,
    indexes: BTreeSet<Offset>,
    /// Compacted segments that are whole, and have yet to take the place of the old ones.
    swaps: BTreeSet<Offset>,
    first_cleaned: Option<Offset>,
    leftovers: Vec<String>,
}

impl Listing {
    pub(super) fn read(folder: &Folder) -> Result<Self> {
        let mut listing = Self::default();
        folder.storage().list(&folder.path)?.into_iter().for_each(|entry| listing.add(entry.name));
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

    /// Lists a directory once every compaction in it is finished or undone.
    pub(crate) fn tidy(folder: &Folder) -> Result<Self> {
        let mut listing = Self::read(folder)?;
        if listing.leftovers.iter().any(|name| name == TRUNCATING) {
            let sync = |base: &Offset| folder.storage().sync(&folder.file(FileKind::Log, *base));
            listing.segments.iter().try_for_each(sync)?;
            folder.sync()?;
        }
        // Kafka may rename several new segments, last first. They count only once all are renamed.
        let is_committed =
            |base: &&Offset| listing.first_cleaned.is_none_or(|first| **base < first);
        let committed: Vec<Offset> = listing.swaps.iter().filter(is_committed).copied().collect();
        for base in committed {
            listing.finish_swap(folder, base)?;
            listing = Self::read(folder)?;
        }
        // In this order no `.log.swap` outlives the `.cleaned` file that disowns it.
        listing.leftovers.sort_by_key(|name| name.ends_with(CLEANED));
        for name in &listing.leftovers {
            folder.storage().remove(&folder.path.join(name))?;
        }
        for base in (&listing.indexes | &listing.txn_indexes).difference(&listing.segments) {
            folder.remove_indexes(*base)?;
        }
        listing.txn_indexes.retain(|base| listing.segments.contains(base));
        Ok(listing)
    }

    fn finish_swap(&self, folder: &Folder, base: Offset) -> Result<()> {
        let path = folder.file(FileKind::Log, base).with_added_extension(SWAP);
        let file = LogFile::existing(folder.storage(), path);
        let extent = Extent { size: file.size()?, file, version: 0, base };
        let (mut scanner, mut end) = (extent.scan(Access::Sequential)?, base + 1);
        while let Some(header) = scanner.header()? {
            end = header.next_offset();
            scanner.skip(&header);
        }
        tracing::info!("Finishing the compaction of {:?} at offset {base}", folder.path);
        folder.swap_in(base, self.segments.range(base + 1..end).copied())
    }
}

impl Folder {
    /// Puts the `.swap` files at `base` in the place of the segment there and of `merged`.
    /// It may be repeated after a crash, since the `.log.swap` goes last.
    pub(crate) fn swap_in(&self, base: Offset, merged: impl Iterator<Item = Offset>) -> Result<()> {
        let storage = self.storage();
        for old in merged {
            storage.remove(&self.file(FileKind::Snapshot, old))?;
            self.remove_segment(old)?;
        }
        for kind in FileKind::INDEXES.into_iter().chain([FileKind::Log]) {
            let path = self.file(kind, base);
            let swap = path.with_added_extension(SWAP);
            if storage.open(&swap)?.is_some() {
                storage.rename(&swap, &path)?;
                self.sync()?;
            }
        }
        Ok(())
    }
}
