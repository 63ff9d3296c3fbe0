//! Walks the batches of a `.log` file.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use klamm_protocol::Offset;
use klamm_protocol::records::{Batch, BatchHeader, HEADER_SIZE, InvalidBatch};
use rustix::io::Errno;

use super::{MAX_RELATIVE_OFFSET, OffsetEntry};
use crate::disk::{File, PageCache};
use crate::error::{Context, LogError, Result};
use crate::storage::LogFile;

/// The first `size` bytes of a segment. It can be read without holding the log.
#[derive(Clone)]
pub(crate) struct Extent {
    pub(crate) file: Arc<LogFile>,
    pub(crate) version: usize,
    pub(crate) base: Offset,
    /// No batch goes past this offset.
    pub(crate) end: Offset,
    pub(crate) size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// A short walk that fails with `WouldBlock` rather than wait for the disk.
    Cached,
    /// A short walk, such as from an index entry to a batch.
    Short,
    Sequential,
}

pub(crate) struct Scanner<'a> {
    extent: &'a Extent,
    handle: Arc<dyn File>,
    access: Access,
    position: u64,
    /// No batch from `position` on may start before this.
    next_offset: Offset,
    buffer: Vec<u8>,
    buffer_start: u64,
    has_missed_cache: bool,
    has_met_bad_sector: bool,
}

impl Extent {
    /// A whole file, of which nothing is known yet. Blocks.
    pub(crate) fn of_file(file: Arc<LogFile>, base: Offset) -> Result<Self> {
        let (size, version, end) = (file.size()?, file.version(), base + MAX_RELATIVE_OFFSET + 1);
        Ok(Self { file, version, base, end, size })
    }

    pub(crate) fn scan(&self, access: Access) -> Result<Scanner<'_>> {
        let handle = match access {
            Access::Cached => self.file.handle_if_open().ok_or_else(|| self.would_block())?,
            Access::Short | Access::Sequential => self.file.handle()?,
        };
        Ok(self.scan_with(handle, access))
    }

    pub(crate) fn scan_with(&self, handle: Arc<dyn File>, access: Access) -> Scanner<'_> {
        Scanner {
            extent: self,
            handle,
            access,
            position: 0,
            next_offset: self.base,
            buffer: Vec::new(),
            buffer_start: 0,
            has_missed_cache: false,
            has_met_bad_sector: false,
        }
    }

    pub(crate) fn on_cache_miss(&self) {
        self.file.trust().on_cache_miss(self.size);
    }

    pub(crate) fn would_block(&self) -> LogError {
        let path = self.file.path().to_owned();
        LogError::Io { action: "read", path, cause: ErrorKind::WouldBlock.into() }
    }

    /// What was read from a file during its truncation means nothing, and is no sign of damage.
    pub(crate) fn unless_truncated<T>(&self, result: Result<T>) -> Result<T> {
        if self.file.is_intact(self.version, self.size) { result } else { Err(LogError::Truncated) }
    }
}

impl Scanner<'_> {
    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// The offset after the last batch that was skipped.
    pub(crate) fn next_offset(&self) -> Offset {
        self.next_offset
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.position >= self.extent.size
    }

    pub(crate) fn has_missed_cache(&self) -> bool {
        self.has_missed_cache
    }

    /// Whether the last read has failed because the disk could not return those bytes.
    pub(crate) fn has_met_bad_sector(&self) -> bool {
        self.has_met_bad_sector
    }

    pub(crate) fn handle(&self) -> Arc<dyn File> {
        self.handle.clone()
    }

    /// Goes to where an earlier walk stopped.
    pub(crate) fn continue_at(&mut self, position: u64, next_offset: Offset) {
        (self.position, self.next_offset) = (position, next_offset);
    }

    /// Goes to the batch of an index entry. If there is none, goes to the start and says so.
    pub(crate) fn jump(&mut self, entry: OffsetEntry) -> Result<bool> {
        (self.position, self.next_offset) = (entry.position.into(), self.extent.base);
        let is_valid = match self.starts_by(self.extent.base + entry.offset.into()) {
            Ok(is_valid) => is_valid,
            Err(LogError::Corrupt { .. }) => false,
            Err(error) => return Err(error),
        };
        if !is_valid {
            self.position = 0;
        }
        Ok(is_valid)
    }

    /// Whether there is a batch at the current position that starts no later than `offset`.
    fn starts_by(&mut self, offset: Offset) -> Result<bool> {
        let Some(mut header) = self.header()? else { return Ok(false) };
        // Old versions of Kafka indexed a wrapper by the first offset in it.
        if header.is_wrapper() && header.base_offset() > offset {
            if self.access == Access::Cached {
                return Err(self.extent.would_block());
            }
            header = self.exact_header(&header, self.extent.base)?;
        }
        Ok(header.base_offset() <= offset)
    }

    /// Goes to the first batch that ends at or after `offset`, by way of the entry before it.
    pub(crate) fn seek(
        &mut self,
        entry: Option<OffsetEntry>,
        offset: Offset,
    ) -> Result<Option<BatchHeader>> {
        if let Some(entry) = entry.filter(|entry| u64::from(entry.position) > self.position)
            && !self.jump(entry)?
        {
            return Err(
                self.damage(format_args!("no batch is where the index has offset {offset}"))
            );
        }
        while let Some(header) = self.header()? {
            if header.last_offset() >= offset {
                return Ok(Some(header));
            }
            self.skip(&header);
        }
        Ok(None)
    }

    /// The header of the batch at the current position, which is all within the extent.
    pub(crate) fn header(&mut self) -> Result<Option<BatchHeader>> {
        let left = self.extent.size.saturating_sub(self.position) as usize;
        if left == 0 {
            return Ok(None);
        }
        let header = match BatchHeader::parse(self.bytes(left.min(HEADER_SIZE))?) {
            Ok(header) if header.size() <= left => header,
            Ok(_) | Err(InvalidBatch::Truncated) => {
                return Err(self.damage("the batch is cut short"));
            }
            Err(error) => return Err(self.damage(error)),
        };
        let (first, last) = (header.base_offset(), header.last_offset());
        if first < self.next_offset || last < first || last >= self.extent.end {
            return Err(self.damage(format_args!("a batch has the offsets {first} to {last}")));
        }
        Ok(Some(header))
    }

    /// As [`header`](Self::header), whatever the batch's offsets are. `None` if it is malformed.
    pub(crate) fn unchecked_header(&mut self) -> Result<Option<BatchHeader>> {
        let left = self.extent.size.saturating_sub(self.position) as usize;
        if left == 0 {
            return Ok(None);
        }
        match self.bytes(left.min(HEADER_SIZE)) {
            Err(LogError::Corrupt { .. }) => Ok(None),
            bytes => Ok(BatchHeader::parse(bytes?).ok().filter(|header| header.size() <= left)),
        }
    }

    /// As [`unchecked_header`](Self::unchecked_header), if the batch's checksum is right. A
    /// wrapper's header is [exact](Self::exact_header).
    pub(crate) fn intact_header(&mut self, previous_end: Offset) -> Result<Option<BatchHeader>> {
        let Some(header) = self.unchecked_header()? else { return Ok(None) };
        match self.exact_header(&header, previous_end) {
            Err(LogError::Corrupt { .. }) => Ok(None),
            exact => exact.map(Some),
        }
    }

    /// Verifies the batch at the current position, and decompresses a wrapper to find its start.
    pub(crate) fn exact_header(
        &mut self,
        header: &BatchHeader,
        previous_end: Offset,
    ) -> Result<BatchHeader> {
        self.batch(header)?.exact_header(previous_end).map_err(|error| self.damage(error))
    }

    /// The whole batch at the current position, with its checksum verified.
    pub(crate) fn batch(&mut self, header: &BatchHeader) -> Result<Batch<'_>> {
        self.bytes(header.size())?;
        let start = (self.position - self.buffer_start) as usize;
        let batch = Batch::parse(&self.buffer[start..]);
        batch
            .and_then(|batch| batch.check_crc().map(|()| batch))
            .map_err(|error| self.damage(error))
    }

    pub(crate) fn skip(&mut self, header: &BatchHeader) {
        self.position += header.size() as u64;
        self.next_offset = header.next_offset();
    }

    pub(crate) fn damage(&self, reason: impl ToString) -> LogError {
        LogError::Corrupt {
            path: self.extent.file.path().to_owned(),
            position: self.position,
            offset: self.next_offset,
            reason: reason.to_string(),
        }
    }

    /// The next `count` bytes, which are within the extent.
    fn bytes(&mut self, count: usize) -> Result<&[u8]> {
        let buffer_end = self.buffer_start + self.buffer.len() as u64;
        if self.position < self.buffer_start || self.position + count as u64 > buffer_end {
            // A short walk fits the default index interval and one more header.
            let ahead =
                if self.access == Access::Sequential { 256 << 10 } else { 4096 + HEADER_SIZE };
            let is_bad_sector = |error: &io::Error| Errno::from_io_error(error) == Some(Errno::IO);
            let mut read = self.fill(count + ahead);
            if read.as_ref().is_err_and(is_bad_sector) {
                read = self.fill(count);
            }
            if read.is_err() {
                self.buffer.clear();
            }
            // If the whole disk has failed, taking the log out of service shows that.
            self.has_met_bad_sector = read.as_ref().is_err_and(is_bad_sector);
            if self.has_met_bad_sector {
                return Err(self.damage("the disk cannot read it"));
            }
            if read.as_ref().is_err_and(|error| error.kind() == ErrorKind::UnexpectedEof) {
                return Err(self.damage("the file is shorter than it was"));
            }
            read.context("read", self.extent.file.path())?;
        }
        Ok(&self.buffer[(self.position - self.buffer_start) as usize..][..count])
    }

    fn fill(&mut self, count: usize) -> io::Result<()> {
        let left = (self.extent.size - self.position) as usize;
        self.buffer.resize(count.min(left), 0);
        self.buffer_start = self.position;
        if self.handle.read_cached_at(&mut self.buffer, self.position) == PageCache::Hit {
            return Ok(());
        }
        self.has_missed_cache = true;
        self.extent.on_cache_miss();
        if self.access == Access::Cached {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.handle.read_at(&mut self.buffer, self.position)
    }
}
