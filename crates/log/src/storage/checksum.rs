//! Checksums of the files that have none of their own.

use bytes::{Buf, BufMut};
use klamm_protocol::crc32c;

/// The default is that of no bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Checksum {
    size: u64,
    crc: u32,
}

impl Checksum {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self { size: bytes.len() as u64, crc: crc32c(&[bytes]) }
    }

    /// Whether `bytes` begin with the ones that this is the checksum of.
    pub(crate) fn matches_start_of(self, bytes: &[u8]) -> bool {
        bytes.get(..self.size as usize).is_some_and(|start| Self::of(start) == self)
    }

    pub(crate) fn encode(self, out: &mut Vec<u8>) {
        out.put_u64(self.size);
        out.put_u32(self.crc);
    }

    pub(crate) fn decode(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self { size: bytes.try_get_u64().ok()?, crc: bytes.try_get_u32().ok()? })
    }
}

/// The version of every file that [`wrap`] makes.
const VERSION: u8 = 1;

/// A file of Klamm's own: a CRC-32C of the rest, the version in one byte, and `body`.
pub(crate) fn wrap(body: &[u8]) -> Vec<u8> {
    [&crc32c(&[&[VERSION], body]).to_be_bytes()[..], &[VERSION], body].concat()
}

/// `None` if the file is damaged, or of another version.
pub(crate) fn unwrap(file: &[u8]) -> Option<&[u8]> {
    let (crc, rest) = file.split_first_chunk()?;
    rest.strip_prefix(&[VERSION]).filter(|_| u32::from_be_bytes(*crc) == crc32c(&[rest]))
}
