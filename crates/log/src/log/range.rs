//! Bytes of a segment, on their way to a socket.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use klamm_protocol::Offset;

use crate::LogError;
use crate::disk::File;
use crate::storage::LogFile;

/// Starts at a batch, and may end inside one, as a fetch may. It holds its file open.
#[derive(Clone)]
pub struct FileRange {
    /// `None` if the range is empty.
    pub(super) source: Option<Source>,
    pub(super) position: u64,
    pub(super) len: usize,
    pub(super) upper_bound: Offset,
}

#[derive(Clone)]
pub(super) struct Source {
    pub(super) file: Arc<LogFile>,
    pub(super) version: usize,
    pub(super) handle: Arc<dyn File>,
    /// Whether these are among the last bytes written, and so taken to be in the page cache.
    pub(super) is_recent: bool,
    pub(super) is_sealed: bool,
}

impl FileRange {
    pub(super) fn empty(at: Offset) -> Self {
        Self { source: None, position: 0, len: 0, upper_bound: at }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Where the range starts in its file.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Every whole batch in the range is below this offset, which is at or a little past their end.
    pub fn upper_bound(&self) -> Offset {
        self.upper_bound
    }

    /// Whether its segment takes no more appends, so that reading again could give no more.
    pub fn is_sealed(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.is_sealed)
    }

    /// The descriptor for `sendfile`, if the disk has such.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.source.as_ref()?.handle.fd()
    }

    /// False once a truncation has touched the range. Ask after using the descriptor.
    pub fn is_intact(&self) -> bool {
        self.source.as_ref().is_none_or(|source| source.file.is_intact(source.version, self.end()))
    }

    /// Whether the range can be read without waiting for the disk, judged by its two ends.
    pub fn is_cached(&self) -> bool {
        self.source.as_ref().is_none_or(|source| {
            let is_cached = |position| source.handle.read_cached_at(&mut [0], position);
            source.is_recent || is_cached(self.end() - 1) && is_cached(self.position)
        })
    }

    /// Brings the range into the page cache. Blocks.
    pub fn prefetch(&self) -> io::Result<()> {
        let range = self.position..self.end();
        self.source.as_ref().map_or(Ok(()), |source| source.handle.prefetch(range))
    }

    /// Copies the range. Blocks unless it is cached.
    pub fn read(&self) -> io::Result<Bytes> {
        let Some(source) = &self.source else { return Ok(Bytes::new()) };
        let mut bytes = vec![0; self.len];
        let read = source.handle.read_at(&mut bytes, self.position);
        if !self.is_intact() {
            return Err(io::Error::other(LogError::Truncated));
        }
        read.map(|()| bytes.into())
    }

    fn end(&self) -> u64 {
        self.position + self.len as u64
    }
}

impl fmt::Debug for FileRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.source.as_ref().map(|source| source.file.path());
        write!(formatter, "{path:?}[{}..{}]", self.position, self.end())
    }
}
