//! A batch's body as a stream of uncompressed bytes.

use super::checks::Checks;
use super::step::{DecodeError, StreamState};
use super::window::Window;
use super::{gzip, lz4, snappy, zstd};
use crate::records::{Compression, InvalidBatch};

pub(in crate::records) enum Body<'a> {
    Plain(&'a [u8]),
    Compressed(Stream<'a>),
}

impl<'a> Body<'a> {
    /// Reads `bytes`, which may decompress to `limit` bytes.
    pub(in crate::records) fn new(
        compression: Compression,
        bytes: &'a [u8],
        limit: usize,
        checks: Checks,
    ) -> Self {
        let decoder = match compression {
            Compression::None => return Self::Plain(bytes),
            Compression::Gzip => Decoder::Gzip(gzip::Decoder::new(bytes)),
            Compression::Snappy => Decoder::Snappy(snappy::Decoder::new(bytes, checks)),
            Compression::Lz4 => Decoder::Lz4(lz4::Decoder::new(bytes, checks)),
            Compression::Zstd => Decoder::Zstd(zstd::Decoder::new(bytes)),
        };
        let window = Window::new(limit);
        Self::Compressed(Stream { compression, decoder, window, progress: StreamState::More })
    }

    /// What comes next: at least `length` bytes, unless the body ends first.
    #[inline]
    pub(in crate::records) fn peek(&mut self, length: usize) -> Result<&[u8], InvalidBatch> {
        match self {
            Self::Plain(bytes) => Ok(bytes),
            Self::Compressed(stream) => Ok(stream.fill(length)?.unread()),
        }
    }

    /// The next `length` bytes, or `None` if the body ends first.
    #[inline]
    pub(in crate::records) fn take(
        &mut self,
        length: usize,
    ) -> Result<Option<&[u8]>, InvalidBatch> {
        match self {
            Self::Plain(bytes) => Ok(bytes.split_off(..length)),
            Self::Compressed(stream) => Ok(stream.fill(length)?.take(length)),
        }
    }

    pub(in crate::records) fn decompressed(&self) -> usize {
        match self {
            Self::Plain(_) => 0,
            Self::Compressed(stream) => stream.window.total(),
        }
    }
}

pub(in crate::records) struct Stream<'a> {
    compression: Compression,
    decoder: Decoder<'a>,
    window: Window,
    progress: StreamState,
}

enum Decoder<'a> {
    Gzip(gzip::Decoder),
    Snappy(snappy::Decoder<'a>),
    Lz4(lz4::Decoder<'a>),
    Zstd(zstd::Decoder<'a>),
}

impl Stream<'_> {
    #[inline]
    fn fill(&mut self, length: usize) -> Result<&mut Window, InvalidBatch> {
        while self.window.unread().len() < length && self.progress == StreamState::More {
            self.progress = self.step()?;
        }
        Ok(&mut self.window)
    }

    fn step(&mut self) -> Result<StreamState, InvalidBatch> {
        let progress = match &mut self.decoder {
            Decoder::Gzip(decoder) => decoder.step(&mut self.window),
            Decoder::Snappy(decoder) => decoder.step(&mut self.window),
            Decoder::Lz4(decoder) => decoder.step(&mut self.window),
            Decoder::Zstd(decoder) => decoder.step(&mut self.window),
        };
        progress.map_err(|failure| match failure {
            DecodeError::OverLimit => InvalidBatch::ExpandsTooFar,
            DecodeError::Corrupt(cause) => InvalidBatch::Undecodable(self.compression, cause),
        })
    }
}
