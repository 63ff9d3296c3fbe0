//! One message of format 0 or 1, read and written.
//!
//! A message is its offset, length, CRC-32, magic and attributes, a timestamp in format 1, and then
//! its key and value. A compressed message is a *wrapper*: its value holds other messages, and it
//! has the offset of the last of them.

use bytes::{Buf, BufMut};

use super::{Compression, InvalidBatch};
use crate::{Offset, Timestamp, legacy_crc32};

/// The offset and the length, which the length does not count.
pub(super) const LOG_OVERHEAD: usize = 12;
/// The length of a message of format 0 with no key and no value.
pub(super) const MIN_LENGTH: i32 = 14;
/// The checksum covers the message from its magic to its end.
pub(super) const CHECKSUMMED: usize = 16;

const COMPRESSION_MASK: u8 = 0x07;
const LOG_APPEND_TIME: u8 = 0x08;

/// A message format from before Kafka 0.11, numbered as its magic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LegacyFormat {
    V0 = 0,
    /// It adds timestamps, and numbers the messages in a wrapper from 0.
    V1 = 1,
}

impl LegacyFormat {
    pub const ALL: [Self; 2] = [Self::V0, Self::V1];

    pub(super) fn from_magic(magic: u8) -> Option<Self> {
        Self::ALL.get(usize::from(magic)).copied()
    }

    /// The format of the message that `bytes` start with. Every format has its magic in one place.
    pub(super) fn of_first(bytes: &[u8]) -> Option<Self> {
        let length = bytes.get(8..)?.try_get_i32().ok()?;
        Self::from_magic(*bytes.get(CHECKSUMMED)?).filter(|_| length >= MIN_LENGTH)
    }
}

/// The fields before a message's key.
#[derive(Clone, Copy, Debug)]
pub(super) struct MessageHeader {
    pub(super) offset: Offset,
    pub(super) length: i32,
    pub(super) crc: u32,
    pub(super) format: LegacyFormat,
    pub(super) compression: Compression,
    pub(super) has_log_append_time: bool,
    pub(super) timestamp: Timestamp,
}

impl MessageHeader {
    /// Takes the header from the front of `input`, and checks the key's length that follows it.
    pub(super) fn take(input: &mut &[u8]) -> Result<Self, InvalidBatch> {
        let truncated = |_| InvalidBatch::Truncated;
        let before = input.len();
        let offset = Offset(input.try_get_i64().map_err(truncated)?);
        let length = input.try_get_i32().map_err(truncated)?;
        let crc = input.try_get_u32().map_err(truncated)?;
        let magic = input.try_get_u8().map_err(truncated)?;
        let format = LegacyFormat::from_magic(magic).ok_or(InvalidBatch::Magic(magic as i8))?;
        let attributes = input.try_get_u8().map_err(truncated)?;
        if format == LegacyFormat::V1 && length < MIN_LENGTH + 8 {
            return Err(InvalidBatch::Length(length));
        }
        let timestamp = match format {
            LegacyFormat::V0 => Timestamp::NONE,
            LegacyFormat::V1 => Timestamp(input.try_get_i64().map_err(truncated)?),
        };
        let key_length = input.first_chunk().ok_or(InvalidBatch::Truncated)?;
        let key_length = i64::from(i32::from_be_bytes(*key_length).max(0));
        let without_fields = (before - input.len() - LOG_OVERHEAD) as i64 + 8;
        if i64::from(length) < without_fields + key_length {
            return Err(InvalidBatch::Length(length));
        }
        let id = attributes & COMPRESSION_MASK;
        let compression = Compression::from_id(id).ok_or(InvalidBatch::UnknownCompression(id))?;
        let has_log_append_time = format == LegacyFormat::V1 && attributes & LOG_APPEND_TIME != 0;
        Ok(Self { offset, length, crc, format, compression, has_log_append_time, timestamp })
    }
}

/// A whole message, borrowed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Message<'a> {
    pub(super) header: MessageHeader,
    pub(super) key: Option<&'a [u8]>,
    pub(super) value: Option<&'a [u8]>,
    bytes: &'a [u8],
}

impl<'a> Message<'a> {
    /// Reads the message that fills `bytes`. As in Kafka, anything after its value is ignored.
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, InvalidBatch> {
        let mut rest = bytes;
        let header = MessageHeader::take(&mut rest)?;
        let key = take_nullable(&mut rest).ok_or(InvalidBatch::Length(header.length))?;
        let value = take_nullable(&mut rest).ok_or(InvalidBatch::Length(header.length))?;
        Ok(Self { header, key, value, bytes })
    }

    pub(super) fn check_crc(&self) -> Result<(), InvalidBatch> {
        let (stored, computed) = (self.header.crc, legacy_crc32(&self.bytes[CHECKSUMMED..]));
        if stored == computed { Ok(()) } else { Err(InvalidBatch::Checksum { stored, computed }) }
    }
}

/// Appends a message. Its length and checksum are computed, whatever `header` has for them.
pub(super) fn put_message(
    output: &mut Vec<u8>,
    header: &MessageHeader,
    key: Option<&[u8]>,
    value: Option<&[u8]>,
) {
    let start = output.len();
    output.put_i64(header.offset.0);
    output.put_u64(0);
    output.put_u8(header.format as u8);
    if header.format == LegacyFormat::V0 {
        output.put_u8(header.compression as u8);
    } else {
        let timestamp_type = if header.has_log_append_time { LOG_APPEND_TIME } else { 0 };
        output.put_u8(header.compression as u8 | timestamp_type);
        output.put_i64(header.timestamp.0);
    }
    for field in [key, value] {
        output.put_i32(field.map_or(-1, |bytes| bytes.len() as i32));
        output.put_slice(field.unwrap_or_default());
    }
    let message = &mut output[start..];
    let length = (message.len() - LOG_OVERHEAD) as u32;
    let crc = legacy_crc32(&message[CHECKSUMMED..]);
    message[8..LOG_OVERHEAD].copy_from_slice(&length.to_be_bytes());
    message[LOG_OVERHEAD..CHECKSUMMED].copy_from_slice(&crc.to_be_bytes());
}

/// The outer `None` is malformed input. Any negative length means null.
fn take_nullable<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(input.try_get_i32().ok()?) {
        Ok(length) => input.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}
