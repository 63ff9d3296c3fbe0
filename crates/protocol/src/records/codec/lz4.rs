//! LZ4: one frame of independent blocks, which is all that a Java consumer can read.
//!
//! The library's frame reader allocates two buffers of the frame's block size, 4 MiB with Go
//! clients, and copies each block twice. So the frame is walked here, and only blocks go to it.

use std::io::{self, Write};

use bytes::Buf;
use lz4_flex::block::{DecompressError, decompress_into};
use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};
use twox_hash::XxHash32;

use super::checks::Checks;
use super::lz4_block_end;
use super::step::{CUT_SHORT, DecodeError, StreamState, take};
use super::window::Window;

const MAGIC: u32 = 0x184d_2204;
/// The flags that must be: version 1, independent blocks, no dictionary and nothing reserved.
const REQUIRED_FLAGS: u8 = 0x60;
const BLOCK_CHECKSUMS: u8 = 0x10;
const CONTENT_SIZE: u8 = 0x08;
const CONTENT_CHECKSUM: u8 = 0x04;
/// Set in the length of a block that is not compressed.
const STORED: u32 = 1 << 31;
/// Each further byte of a match's length adds 255 to it.
const MAX_RATIO: usize = 255;

pub(super) struct Decoder<'a> {
    input: &'a [u8],
    frame: Option<Frame>,
    checks: Checks,
}

#[derive(Clone, Copy)]
struct Frame {
    flags: u8,
    max_block_size: usize,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(input: &'a [u8], checks: Checks) -> Self {
        Self { input, frame: None, checks }
    }

    pub(super) fn step(&mut self, window: &mut Window) -> Result<StreamState, DecodeError> {
        let input = &mut self.input;
        let Some(frame) = self.frame else {
            self.frame = Some(take_header(input, self.checks)?);
            return Ok(StreamState::More);
        };
        let word = input.try_get_u32_le()?;
        let length = (word & !STORED) as usize;
        if length == 0 {
            // Kafka does not verify this one either: the batch has a checksum of its own.
            take(input, if frame.flags & CONTENT_CHECKSUM != 0 { 4 } else { 0 })?;
            return Ok(StreamState::Done);
        }
        if length > frame.max_block_size {
            return Err("a block is larger than its frame allows".into());
        }
        let block = take(input, length)?;
        if frame.flags & BLOCK_CHECKSUMS != 0 && input.try_get_u32_le()? != checksum(block) {
            return Err("a block's checksum is wrong".into());
        }
        if word & STORED != 0 {
            window.room(length).copy_from_slice(block);
            window.commit(length)?;
        } else {
            let output = decompress(block, frame.max_block_size.min(length * MAX_RATIO), window)?;
            if self.checks.java_can_read
                && !lz4_block_end::is_valid(block, output, frame.max_block_size)
            {
                return Err("a block's last match is too near to its end".into());
            }
        }
        Ok(StreamState::More)
    }
}

fn take_header(input: &mut &[u8], checks: Checks) -> Result<Frame, DecodeError> {
    if input.try_get_u32_le()? != MAGIC {
        return Err("it is not a frame".into());
    }
    let &[flags, block_size] = input.first_chunk().ok_or(CUT_SHORT)?;
    if flags & !(BLOCK_CHECKSUMS | CONTENT_SIZE | CONTENT_CHECKSUM) != REQUIRED_FLAGS {
        return Err("it is not a version 1 frame of independent blocks".into());
    }
    let max_block_size = match block_size {
        0x40 => 64 << 10,
        0x50 => 256 << 10,
        0x60 => 1 << 20,
        0x70 => 4 << 20,
        _ => return Err("its block size is unknown".into()),
    };
    let descriptor = take(input, if flags & CONTENT_SIZE != 0 { 10 } else { 2 })?;
    if input.try_get_u8()? != header_checksum(descriptor) && checks.lz4_header_checksum {
        return Err("the checksum of its frame header is wrong".into());
    }
    Ok(Frame { flags, max_block_size })
}

/// Returns what the block has added to `window`.
fn decompress<'a>(
    block: &[u8],
    max_size: usize,
    window: &'a mut Window,
) -> Result<&'a [u8], DecodeError> {
    let room = max_size.min(window.allowance());
    let written = match decompress_into(block, window.room(room)) {
        Err(DecompressError::OutputTooSmall { .. }) if room < max_size => {
            return Err(DecodeError::OverLimit);
        }
        written => written?,
    };
    window.commit(written)?;
    let unread = window.unread();
    Ok(&unread[unread.len() - written..])
}

fn header_checksum(bytes: &[u8]) -> u8 {
    (checksum(bytes) >> 8) as u8
}

/// Gives a frame from [`compress`] the header checksum that readers of message format 0 expect,
/// which covers the magic too.
pub(in crate::records) fn use_format_0_header_checksum(frame: &mut [u8]) {
    frame[6] = header_checksum(&frame[..6]);
}

fn checksum(bytes: &[u8]) -> u32 {
    XxHash32::oneshot(0, bytes)
}

pub(super) fn compress(body: &[u8]) -> io::Result<Vec<u8>> {
    let frame = FrameInfo::new().block_size(BlockSize::Max64KB);
    let mut encoder = FrameEncoder::with_frame_info(frame, Vec::new());
    encoder.write_all(body)?;
    Ok(encoder.finish()?)
}
