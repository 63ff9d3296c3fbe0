//! Zstandard: one or more frames, with or without their size.
//!
//! As in Kafka, a frame may ask for a window of up to 128 MiB, the library's own limit. Only as
//! much of it is touched as the frame has decompressed to.

use std::cell::Cell;
use std::io;

use zstd::zstd_safe::{
    DCtx, InBuffer, OutBuffer, ResetDirective, get_error_name, get_frame_content_size,
};

use super::window::{CHUNK_SIZE, Window};
use super::{CUT_SHORT, Failure, Progress};

/// A thread keeps its context for the next batch, if its window is no larger than clients'
/// defaults ask for (8 MiB, in Go).
const MAX_SPARE_SIZE: usize = 10 << 20;
/// The largest frame that is decompressed in one step, which is the clients' largest by default.
const MAX_WHOLE_SIZE: usize = 1 << 20;

thread_local! {
    static SPARE: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
}

pub(super) struct Decoder<'a> {
    input: InBuffer<'a>,
    context: Option<DCtx<'static>>,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(input: &'a [u8]) -> Self {
        Self { input: InBuffer::around(input), context: SPARE.take() }
    }

    pub(super) fn step(&mut self, window: &mut Window) -> Result<Progress, Failure> {
        let length = self.whole_size().map_or(CHUNK_SIZE, |size| size.max(CHUNK_SIZE));
        let context = self.context.get_or_insert_with(DCtx::create);
        let mut output = OutBuffer::around(window.room(length));
        let pending = context.decompress_stream(&mut output, &mut self.input);
        let is_mid_frame = pending.map_err(get_error_name)? != 0;
        let written = output.pos();
        window.commit(written)?;
        if self.input.pos() < self.input.src.len() || (is_mid_frame && written > 0) {
            Ok(Progress::More)
        } else if is_mid_frame {
            Err(CUT_SHORT.into())
        } else {
            Ok(Progress::Done)
        }
    }

    /// Given room for all of a frame, the library writes it there and not by way of its own window.
    fn whole_size(&self) -> Option<usize> {
        let unread = Some(self.input.src).filter(|_| self.input.pos() == 0)?;
        let size = get_frame_content_size(unread).ok()??;
        size.try_into().ok().filter(|size| *size <= MAX_WHOLE_SIZE)
    }
}

impl Drop for Decoder<'_> {
    fn drop(&mut self) {
        if let Some(mut context) = self.context.take()
            && context.sizeof() <= MAX_SPARE_SIZE
            && context.reset(ResetDirective::SessionOnly).is_ok()
        {
            SPARE.set(Some(context));
        }
    }
}

pub(super) fn compress(body: &[u8], level: Option<i32>) -> io::Result<Vec<u8>> {
    zstd::bulk::compress(body, level.unwrap_or(zstd::DEFAULT_COMPRESSION_LEVEL))
}
