//! Zstandard: one or more frames, with or without their size.
//!
//! As in Kafka, a frame may ask for a window of up to 128 MiB, the library's own limit. Only as
//! much of it is touched as the frame has decompressed to.

use std::cell::Cell;
use std::io;

use zstd::zstd_safe::{
    DCtx, InBuffer, MAGICNUMBER, OutBuffer, ResetDirective, get_error_name, get_frame_content_size,
};

use super::step::{CUT_SHORT, DecodeError, StreamState};
use super::window::{CHUNK_SIZE, Window};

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
    is_mid_frame: bool,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(input: &'a [u8]) -> Self {
        Self { input: InBuffer::around(input), context: SPARE.take(), is_mid_frame: false }
    }

    pub(super) fn step(&mut self, window: &mut Window) -> Result<StreamState, DecodeError> {
        let mut length = CHUNK_SIZE;
        if !self.is_mid_frame {
            let frame = &self.input.src[self.input.pos()..];
            check_window(frame)?;
            // Given room for a whole frame, the library writes there and not by way of its window.
            let size = declared_size(frame).filter(|size| *size <= MAX_WHOLE_SIZE);
            length = length.max(size.unwrap_or(0).min(window.allowance()));
        }
        let context = self.context.get_or_insert_with(DCtx::create);
        let mut output = OutBuffer::around(window.room(length));
        let pending = context.decompress_stream(&mut output, &mut self.input);
        self.is_mid_frame = pending.map_err(get_error_name)? != 0;
        let written = output.pos();
        window.commit(written)?;
        if self.input.pos() < self.input.src.len() || (self.is_mid_frame && written > 0) {
            Ok(StreamState::More)
        } else if self.is_mid_frame {
            Err(CUT_SHORT.into())
        } else {
            Ok(StreamState::Done)
        }
    }
}

/// The library skips this for a frame that it decompresses in one step, and a consumer's would not.
fn check_window(frame: &[u8]) -> Result<(), DecodeError> {
    const SINGLE_SEGMENT: u8 = 1 << 5;
    const WINDOW_OF_128_MIB: u8 = 17 << 3;
    match frame.strip_prefix(&MAGICNUMBER.to_le_bytes()) {
        Some(&[flags, window, ..]) if flags & SINGLE_SEGMENT == 0 && window > WINDOW_OF_128_MIB => {
            Err("its window is larger than 128 MiB".into())
        }
        _ => Ok(()),
    }
}

fn declared_size(frame: &[u8]) -> Option<usize> {
    get_frame_content_size(frame).ok()??.try_into().ok()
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
