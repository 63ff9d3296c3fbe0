//! The entries of `.index` and `.timeindex` files. Offsets are relative to the segment's base.

use bytes::{Buf, BufMut};
use klamm_protocol::Timestamp;

use crate::storage::names::FileKind;

/// Indexes hold offsets in a signed 32-bit field.
pub(crate) const MAX_RELATIVE_OFFSET: i64 = i32::MAX as i64;

pub(crate) trait Entry: Copy {
    const KIND: FileKind;
    const SIZE: usize;
    /// What Kafka's preallocated files are padded with. Every real entry follows it.
    const PADDING: Self;

    fn decode(bytes: &[u8]) -> Self;
    fn encode(self, bytes: &mut Vec<u8>);
    fn offset(self) -> u32;
    fn follows(self, earlier: Self) -> bool;
}

/// The batch that ends at `offset` starts at `position`. Before 3.9, Kafka's followers gave the
/// position of the first batch that was fetched with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OffsetEntry {
    pub(crate) offset: u32,
    pub(crate) position: u32,
}

/// The batch that ends at `offset` is the first to reach `timestamp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TimeEntry {
    pub(crate) timestamp: Timestamp,
    pub(crate) offset: u32,
}

impl Entry for OffsetEntry {
    const KIND: FileKind = FileKind::OffsetIndex;
    const SIZE: usize = 8;
    const PADDING: Self = Self { offset: 0, position: 0 };

    fn decode(mut bytes: &[u8]) -> Self {
        Self { offset: bytes.get_u32(), position: bytes.get_u32() }
    }

    fn encode(self, bytes: &mut Vec<u8>) {
        bytes.put_u32(self.offset);
        bytes.put_u32(self.position);
    }

    fn offset(self) -> u32 {
        self.offset
    }

    fn follows(self, earlier: Self) -> bool {
        self.offset > earlier.offset && self.position >= earlier.position
    }
}

impl Entry for TimeEntry {
    const KIND: FileKind = FileKind::TimeIndex;
    const SIZE: usize = 12;
    const PADDING: Self = Self { timestamp: Timestamp(0), offset: 0 };

    fn decode(mut bytes: &[u8]) -> Self {
        Self { timestamp: Timestamp(bytes.get_i64()), offset: bytes.get_u32() }
    }

    fn encode(self, bytes: &mut Vec<u8>) {
        bytes.put_i64(self.timestamp.0);
        bytes.put_u32(self.offset);
    }

    fn offset(self) -> u32 {
        self.offset
    }

    fn follows(self, earlier: Self) -> bool {
        self.timestamp > earlier.timestamp && self.offset >= earlier.offset
    }
}

/// The entries at the start of a file, up to any padding or damage.
pub(crate) fn valid_entries<E: Entry>(bytes: &[u8]) -> impl Iterator<Item = E> {
    bytes.chunks_exact(E::SIZE).map(E::decode).scan(E::PADDING, |earlier, entry| {
        entry.follows(std::mem::replace(earlier, entry)).then_some(entry)
    })
}
