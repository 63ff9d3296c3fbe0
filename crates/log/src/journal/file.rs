//! One of a journal's two files: a header, and then one frame for each sync.
//!
//! | Part | Fields |
//! |---|---|
//! | Header | `KLAMMJ`, the version in 2 bytes, the generation in 8, the salt in 8, a CRC-32C of those |
//! | Frame | The entries' length in 4 bytes, a CRC-32C of the salt and the entries, the entries |
//!
//! A file is used again and again, since a sync is cheapest when the file does not grow. Each use
//! is a *generation* with a random salt, so the frames that an earlier one has left fail their
//! checksums, and so does a frame that a client has forged inside a record.

use std::io::IoSlice;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::{Buf, BufMut};
use klamm_protocol::crc32c;

use crate::disk::File;
use crate::error::{Context, LogError, Result};
use crate::storage::{Storage, write_all};

const MAGIC: &[u8] = b"KLAMMJ";
const VERSION: u16 = 1;
const HEADER_SIZE: usize = 28;
const FRAME_HEADER_SIZE: usize = 8;

/// The kernel sizes its cached pages by the write that makes them, and later syncs whole ones.
static ZERO_PAGE: [u8; 4096] = [0; _];

#[derive(Clone, Copy)]
pub(super) struct Generation {
    pub(super) number: u64,
    pub(super) salt: u64,
}

pub(super) struct JournalFile {
    path: PathBuf,
    file: Arc<dyn File>,
    /// Where the next frame goes. The header is written with the first.
    position: u64,
    size: u64,
}

impl JournalFile {
    pub(super) fn create(storage: &Storage, path: PathBuf) -> Result<Self> {
        let file = storage.disk.create(&path).context("create", &path)?;
        Ok(Self { path, file, position: 0, size: 0 })
    }

    pub(super) fn bytes_used(&self) -> u64 {
        self.position
    }

    /// Writes a frame. A file that has to grow gets `growth` further bytes of zeros, if there is
    /// room. After an error, the same frame may be written again.
    pub(super) fn append(
        &mut self,
        generation: Generation,
        entries: &[u8],
        growth: u64,
    ) -> Result<()> {
        let mut head = Vec::with_capacity(HEADER_SIZE + FRAME_HEADER_SIZE);
        if self.position == 0 {
            put_header(&mut head, generation);
        }
        head.put_u32(entries.len() as u32);
        head.put_u32(frame_crc(generation, entries));
        self.write(&mut [IoSlice::new(&head), IoSlice::new(entries)], self.position)?;
        self.position += (head.len() + entries.len()) as u64;
        if self.position > self.size {
            self.size = self.position;
            match self.fill_with_zeros(self.position + growth) {
                Err(error) if error.is_out_of_space() => {}
                filled => filled?,
            }
        }
        Ok(())
    }

    pub(super) fn sync(&self) -> Result<()> {
        self.file.sync().context("flush", &self.path)
    }

    /// Syncs the whole file system, and with it every segment that this file has batches of. Then
    /// makes the file empty, and at most `max_size` long.
    pub(super) fn sync_segments_and_empty(&mut self, max_size: u64) -> Result<()> {
        self.file.sync_file_system().context("flush", &self.path)?;
        self.write(&mut [IoSlice::new(&ZERO_PAGE[..HEADER_SIZE])], 0)?;
        self.file.sync().context("flush", &self.path)?;
        self.position = 0;
        if self.size > max_size {
            self.size = max_size;
            self.file.truncate(max_size).context("truncate", &self.path)?;
        }
        Ok(())
    }

    fn fill_with_zeros(&mut self, size: u64) -> Result<()> {
        let page = ZERO_PAGE.len() as u64;
        while self.size < size {
            let count = (page - self.size % page).min(size - self.size);
            self.write(&mut [IoSlice::new(&ZERO_PAGE[..count as usize])], self.size)?;
            self.size += count;
        }
        Ok(())
    }

    fn write(&self, slices: &mut [IoSlice<'_>], position: u64) -> Result<()> {
        write_all(&*self.file, slices, position).context("write", &self.path)
    }
}

fn put_header(out: &mut Vec<u8>, generation: Generation) {
    out.put_slice(MAGIC);
    out.put_u16(VERSION);
    out.put_u64(generation.number);
    out.put_u64(generation.salt);
    out.put_u32(crc32c(&[out]));
}

fn frame_crc(generation: Generation, entries: &[u8]) -> u32 {
    crc32c(&[&generation.salt.to_be_bytes(), entries])
}

/// The generation of a file with these `bytes`, and the entries of its whole frames, end to end.
/// `None` if the file is empty.
pub(super) fn parse(path: &Path, bytes: &[u8]) -> Result<Option<(u64, Vec<u8>)>> {
    let Some((header, mut rest)) = bytes.split_at_checked(HEADER_SIZE) else { return Ok(None) };
    let (fields, mut crc) = header.split_at(HEADER_SIZE - 4);
    let Some(mut numbers) = fields.strip_prefix(MAGIC) else { return Ok(None) };
    if crc.get_u32() != crc32c(&[fields]) {
        return Ok(None);
    }
    let version = numbers.get_u16();
    if version != VERSION {
        let reason = format!("its version is {version}, and this Klamm reads {VERSION}");
        return Err(LogError::Malformed { path: path.to_owned(), reason });
    }
    let generation = Generation { number: numbers.get_u64(), salt: numbers.get_u64() };
    let mut all = Vec::new();
    while let Some(entries) = take_frame(&mut rest, generation) {
        all.extend_from_slice(entries);
    }
    Ok(Some((generation.number, all)))
}

fn take_frame<'a>(bytes: &mut &'a [u8], generation: Generation) -> Option<&'a [u8]> {
    let size = bytes.try_get_u32().ok()?;
    let crc = bytes.try_get_u32().ok()?;
    let entries = bytes.split_off(..size as usize)?;
    (size > 0 && crc == frame_crc(generation, entries)).then_some(entries)
}
