//! Snappy: Java frames its blocks as the xerial library does, and librdkafka sends one bare block.

use std::{io, mem};

use bytes::{Buf, BufMut};

use super::checks::Checks;
use super::step::{DecodeError, StreamState, take};
use super::window::Window;

/// The magic, the version, and the oldest version that can read the stream.
const XERIAL_HEADER: &[u8; 16] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const XERIAL_MAGIC: &[u8] = XERIAL_HEADER.split_at(8).0;
const BLOCK_SIZE: usize = 32 << 10;
/// The densest element copies 64 bytes, and takes 3.
const MAX_RATIO: usize = 22;

pub(super) struct Decoder<'a> {
    input: &'a [u8],
    is_framed: bool,
    checks: Checks,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(input: &'a [u8], checks: Checks) -> Self {
        Self { input, is_framed: input.starts_with(XERIAL_MAGIC), checks }
    }

    pub(super) fn step(&mut self, window: &mut Window) -> Result<StreamState, DecodeError> {
        if !self.is_framed {
            decompress(mem::take(&mut self.input), window)?;
        } else if self.input.starts_with(XERIAL_MAGIC) {
            // Streams may be concatenated, so a header can come before any block.
            let header = take(&mut self.input, XERIAL_HEADER.len())?;
            let version = (&header[XERIAL_MAGIC.len()..]).get_i32();
            if version < 1 && self.checks.java_can_read {
                return Err("its stream's version is unknown".into());
            }
        } else {
            let length = self.input.try_get_u32()?;
            decompress(take(&mut self.input, length as usize)?, window)?;
        }
        Ok(if self.input.is_empty() { StreamState::Done } else { StreamState::More })
    }
}

fn decompress(block: &[u8], window: &mut Window) -> Result<(), DecodeError> {
    let length = snap::raw::decompress_len(block)?;
    if length > block.len().saturating_mul(MAX_RATIO) {
        return Err("a block claims more than it can hold".into());
    }
    if length > window.allowance() {
        return Err(DecodeError::OverLimit);
    }
    let written = snap::raw::Decoder::new().decompress(block, window.room(length))?;
    window.commit(written)
}

pub(super) fn compress(body: &[u8]) -> io::Result<Vec<u8>> {
    let mut output = XERIAL_HEADER.to_vec();
    let mut encoder = snap::raw::Encoder::new();
    for chunk in body.chunks(BLOCK_SIZE) {
        let block = encoder.compress_vec(chunk)?;
        output.put_u32(block.len() as u32);
        output.put_slice(&block);
    }
    Ok(output)
}
