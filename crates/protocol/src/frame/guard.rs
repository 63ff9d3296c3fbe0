//! Bounds the memory that decoding a message can take.
//!
//! `kafka-protocol` reserves room for as many elements as an array claims to have, so twenty bytes
//! could abort the process. It reads through a buffer of our choosing, though, and ours never shows
//! it a number above the limit on fields. The buffer cannot tell a count from a length or from a plain
//! value when it is read, so it hides the excess and sees what the decoder does next:
//!
//! - It takes bytes: the number was a length, and the hidden excess is added back.
//! - It reads on: an array runs out of fields, and a plain value is corrected by a second pass.
//!
//! The library also refuses a string that is not UTF-8, where Kafka reads replacement characters.
//! The bytes that it took last are then that string, and another pass hands it the mended text.

use std::str::Utf8Error;

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::protocol::Decodable;
use kafka_protocol::protocol::buf::{ByteBuf, NotEnoughBytesError};

use super::FrameError;
use super::limits::{MAX_FIELDS, MAX_REPLACED};
use crate::messages::MAX_STRING;

/// About the most memory that a field takes, once decoded and answered.
const BYTES_PER_FIELD: usize = 128;

/// Decodes a message from the front of `bytes`, and advances past it.
pub(super) fn decode<T: Decodable>(bytes: &mut Bytes, version: i16) -> Result<T, FrameError> {
    decode_and_weigh(bytes, version, MAX_FIELDS).map(|(message, _)| message)
}

pub(super) fn decode_and_weigh<T: Decodable>(
    bytes: &mut Bytes,
    version: i16,
    max_fields: usize,
) -> Result<(T, usize), FrameError> {
    let (mut not_utf8, mut hides) = (Vec::new(), true);
    loop {
        let mut guard = Guard::new(bytes.clone(), max_fields, hides, &not_utf8);
        let decoded = T::decode(&mut guard, version);
        if guard.refuses() {
            return Err(FrameError::TooManyFields(max_fields));
        }
        match decoded {
            Ok(message) if guard.exact && guard.hidden == Hidden::Nothing => {
                *bytes = guard.bytes;
                return Ok((message, guard.fields * BYTES_PER_FIELD));
            }
            Ok(_) => hides = false,
            Err(error) if error.is::<Utf8Error>() && not_utf8.len() < MAX_REPLACED => {
                let end = guard.bytes.len();
                not_utf8.push(end);
            }
            Err(error) => return Err(FrameError::Malformed(error.to_string())),
        }
    }
}

struct Guard<'a> {
    bytes: Bytes,
    fields: usize,
    max_fields: usize,
    /// False once a pass has shown that every count is within the limit.
    hides: bool,
    hidden: Hidden,
    /// Whether every plain value was shown as it is.
    exact: bool,
    /// The strings that are not UTF-8, each by the number of bytes that follow it.
    not_utf8: &'a [usize],
}

/// How much of the last number the decoder was not shown.
#[derive(Clone, Copy, PartialEq)]
enum Hidden {
    Nothing,
    Int32(usize),
    /// No plain value is a varint, so this one has to be a length.
    Varint(usize),
}

impl<'a> Guard<'a> {
    fn new(bytes: Bytes, max_fields: usize, hides: bool, not_utf8: &'a [usize]) -> Self {
        Self { bytes, fields: 0, max_fields, hides, hidden: Hidden::Nothing, exact: true, not_utf8 }
    }

    fn refuses(&self) -> bool {
        self.fields > self.max_fields || matches!(self.hidden, Hidden::Varint(_))
    }

    /// The value and width of the varint that starts here. One that overflows counts as huge.
    fn peek_varint(&self) -> (usize, usize) {
        let mut value = 0u64;
        for (index, byte) in self.bytes.iter().take(5).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte & 0x80 == 0 {
                return (value.min(u32::MAX.into()) as usize, index + 1);
            }
        }
        (u32::MAX as usize, 1)
    }

    fn require(&self, requested: usize) -> Result<(), TryGetError> {
        let available = self.remaining();
        if available < requested { Err(TryGetError { requested, available }) } else { Ok(()) }
    }
}

impl Buf for Guard<'_> {
    fn remaining(&self) -> usize {
        if self.refuses() { 0 } else { self.bytes.len() }
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.exact &= self.hidden == Hidden::Nothing;
        self.hidden = Hidden::Nothing;
        self.fields += 1;
        self.bytes.advance(count);
    }

    fn try_get_u8(&mut self) -> Result<u8, TryGetError> {
        self.require(1)?;
        let (value, width) = self.peek_varint();
        if value <= self.max_fields || !self.hides {
            return Ok(self.get_u8());
        }
        self.advance(width);
        self.hidden = Hidden::Varint(value - 1);
        Ok(1)
    }

    fn try_get_i32(&mut self) -> Result<i32, TryGetError> {
        self.require(4)?;
        let value = self.get_i32();
        let shown = if self.hides { value.min(self.max_fields as i32 + 1) } else { value };
        if shown < value {
            self.hidden = Hidden::Int32((value - shown) as usize);
        }
        Ok(shown)
    }
}

impl ByteBuf for Guard<'_> {
    fn peek_bytes(&mut self, range: std::ops::Range<usize>) -> Bytes {
        self.bytes.slice(range)
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        self.bytes.split_to(size)
    }

    fn try_get_bytes(&mut self, shown: usize) -> Result<Bytes, NotEnoughBytesError> {
        let size = match std::mem::replace(&mut self.hidden, Hidden::Nothing) {
            Hidden::Nothing => shown,
            Hidden::Int32(excess) | Hidden::Varint(excess) => shown + excess,
        };
        self.require(size).map_err(|_| NotEnoughBytesError)?;
        let taken = self.get_bytes(size);
        if self.not_utf8.contains(&self.bytes.len()) {
            let mended = String::from_utf8_lossy(&taken).into_owned();
            // A reply could not repeat it.
            return if mended.len() > MAX_STRING {
                Err(NotEnoughBytesError)
            } else {
                Ok(mended.into())
            };
        }
        Ok(taken)
    }
}
