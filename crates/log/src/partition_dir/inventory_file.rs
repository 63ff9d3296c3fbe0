//! A partition's [`Inventory`], in memory and in its file. Every method may block.

use std::path::Path;

use klamm_protocol::Offset;
use parking_lot::Mutex;

use super::inventory::Inventory;
use crate::error::Result;
use crate::storage::names::INVENTORY;
use crate::storage::{Storage, SyncMode};

#[derive(Default)]
pub(super) struct State {
    inventory: Inventory,
    has_file: bool,
    has_changed: bool,
}

pub(crate) struct InventoryFile<'a> {
    pub(super) storage: &'a Storage,
    /// The partition's directory.
    pub(super) dir: &'a Path,
    pub(super) state: &'a Mutex<State>,
}

impl InventoryFile<'_> {
    /// A file that is damaged counts as none. A power cut during a stop may leave it so.
    pub(crate) fn load(&self) -> Result<()> {
        let file = self.storage.read(&self.dir.join(INVENTORY))?;
        let inventory = file.as_deref().and_then(Inventory::decode);
        if file.is_some() && inventory.is_none() {
            tracing::warn!(
                "The inventory in {:?} is damaged. Taking its files as they are",
                self.dir
            );
        }
        let inventory = inventory.unwrap_or_default();
        *self.state.lock() = State { inventory, has_file: file.is_some(), has_changed: false };
        Ok(())
    }

    pub(crate) fn get(&self) -> Inventory {
        self.state.lock().inventory.clone()
    }

    pub(crate) fn lists(&self, base: Offset) -> bool {
        self.state.lock().inventory.segments.contains_key(&base)
    }

    /// For additions and new checksums. [`save`](Self::save) writes them.
    pub(crate) fn update(&self, change: impl FnOnce(&mut Inventory)) {
        let mut state = self.state.lock();
        let old = state.inventory.clone();
        change(&mut state.inventory);
        state.has_changed |= state.inventory != old;
    }

    /// Call it before segments are removed, replaced or truncated.
    pub(crate) fn forget(&self, bases: impl IntoIterator<Item = Offset>) -> Result<()> {
        let mut state = self.state.lock();
        for base in bases {
            state.has_changed |= state.inventory.segments.remove(&base).is_some();
        }
        if !state.has_file {
            return Ok(());
        }
        match self.write(&mut state, SyncMode::Synced) {
            // Retention has to work on a disk with no space at all.
            Err(error) if error.is_out_of_space() => {
                self.storage.remove(&self.dir.join(INVENTORY))?;
                self.storage.sync_dir(self.dir)?;
                state.has_file = false;
                Ok(())
            }
            written => written,
        }
    }

    /// Writes the file durably, if it has changed.
    pub(crate) fn save(&self) -> Result<()> {
        self.write(&mut self.state.lock(), SyncMode::Synced)
    }

    /// For work on all logs at once, which cannot afford a sync for each.
    pub(crate) fn save_cached(&self) -> Result<()> {
        self.write(&mut self.state.lock(), SyncMode::Cached)
    }

    pub(crate) fn has_file(&self) -> bool {
        self.state.lock().has_file
    }

    fn write(&self, state: &mut State, sync_mode: SyncMode) -> Result<()> {
        if !state.has_changed || !state.has_file && state.inventory.segments.is_empty() {
            return Ok(());
        }
        self.storage.replace(&self.dir.join(INVENTORY), &state.inventory.encode(), sync_mode)?;
        state.has_file = true;
        if sync_mode == SyncMode::Synced {
            self.storage.sync_dir(self.dir)?;
        }
        state.has_changed = false;
        Ok(())
    }
}
