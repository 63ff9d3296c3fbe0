//! The latest offset of each key, in a fixed amount of memory.

use std::hash::{DefaultHasher, Hasher};

use klamm_protocol::Offset;

/// A key's digest, then its offset: relative to the first, plus one. All zeros is a free slot.
type Slot = [u32; 5];
type Digest = [u32; 4];

/// An open-addressed table of 128-bit digests. They are salted, so no client can craft two keys
/// that are taken for one.
pub(super) struct OffsetMap {
    slots: Vec<Slot>,
    room: usize,
    first: Option<Offset>,
    salt: u128,
}

impl OffsetMap {
    /// Takes no more than `memory`, nor than `max_keys` need. It holds at least one key.
    pub(super) fn new(memory: usize, max_keys: usize, salt: u128) -> Self {
        let slots = (memory / size_of::<Slot>()).min(max_keys.saturating_mul(2)).max(2);
        // Zeroed pages become resident only as keys land on them.
        Self { slots: vec![[0; 5]; slots], room: slots * 4 / 5, first: None, salt }
    }

    /// Offsets must rise. Returns false, and changes nothing, if there is no room for this one.
    pub(super) fn insert(&mut self, key: &[u8], offset: Offset) -> bool {
        let Ok(relative) = u32::try_from(offset - *self.first.get_or_insert(offset) + 1) else {
            return false;
        };
        let digest @ [a, b, c, d] = self.digest(key);
        let index = self.find(digest);
        if self.slots[index][4] == 0 {
            let Some(room) = self.room.checked_sub(1) else { return false };
            self.room = room;
        }
        self.slots[index] = [a, b, c, d, relative];
        true
    }

    pub(super) fn latest(&self, key: &[u8]) -> Option<Offset> {
        let first = self.first?;
        let relative = self.slots[self.find(self.digest(key))][4].checked_sub(1)?;
        Some(first + relative.into())
    }

    /// The slot that holds `digest`, or else the free one where it belongs.
    fn find(&self, digest: Digest) -> usize {
        let home = (u64::from(digest[0]) << 32 | u64::from(digest[1])) as usize % self.slots.len();
        let is_its_place = |index: &usize| {
            let slot = &self.slots[*index];
            slot[4] == 0 || slot[..4] == digest
        };
        (home..self.slots.len()).chain(0..home).find(is_its_place).expect("a slot is always free")
    }

    fn digest(&self, key: &[u8]) -> Digest {
        let mut hasher = DefaultHasher::new();
        hasher.write_u128(self.salt);
        hasher.write(key);
        let low = hasher.finish();
        hasher.write_u8(1);
        let high = hasher.finish();
        [low, low >> 32, high, high >> 32].map(|word| word as u32)
    }
}
