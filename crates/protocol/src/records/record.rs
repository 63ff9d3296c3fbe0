//! One record, read and written.

use super::{BatchHeader, TimestampType, varint};
use crate::{Offset, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: Offset,
    pub timestamp: Timestamp,
    pub key: Option<&'a [u8]>,
    /// `None` in a tombstone.
    pub value: Option<&'a [u8]>,
    pub headers: Headers<'a>,
}

impl<'a> Record<'a> {
    /// Reads a record of `batch` that fills `input`, without its length.
    #[inline]
    pub(super) fn parse(mut input: &'a [u8], batch: &BatchHeader) -> Option<Self> {
        let input = &mut input;
        let _attributes = input.split_off_first()?;
        let timestamp_delta = varint::take_i64(input)?;
        let timestamp = match batch.timestamp_type() {
            TimestampType::CreateTime => batch.base_timestamp().0.wrapping_add(timestamp_delta),
            TimestampType::LogAppendTime => batch.max_timestamp().0,
        };
        Some(Self {
            offset: batch.base_offset() + i64::from(varint::take_i32(input)?),
            timestamp: Timestamp(timestamp),
            key: take_nullable(input)?,
            value: take_nullable(input)?,
            headers: Headers::parse(input)?,
        })
    }

    /// Appends the record, with its length, to the body of `batch`.
    pub(super) fn put(&self, body: &mut Vec<u8>, batch: &BatchHeader) {
        let timestamp_delta = self.timestamp.0.wrapping_sub(batch.base_timestamp().0);
        let offset_delta = self.offset - batch.base_offset();
        let header_count = self.headers.count as i64;
        let length = 1
            + varint::size(timestamp_delta)
            + varint::size(offset_delta)
            + nullable_size(self.key)
            + nullable_size(self.value)
            + varint::size(header_count)
            + self.headers.bytes.len();
        body.reserve(varint::size(length as i64) + length);
        varint::put(body, length as i64);
        body.push(0);
        varint::put(body, timestamp_delta);
        varint::put(body, offset_delta);
        put_nullable(body, self.key);
        put_nullable(body, self.value);
        varint::put(body, header_count);
        body.extend_from_slice(self.headers.bytes);
    }
}

/// A record header. Its key should be UTF-8, but Kafka does not check that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    pub key: &'a [u8],
    pub value: Option<&'a [u8]>,
}

/// A record's headers in order, with any repeated keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Headers<'a> {
    count: usize,
    bytes: &'a [u8],
}

impl<'a> Headers<'a> {
    pub(super) const NONE: Self = Self { count: 0, bytes: &[] };

    /// Reads a count, and checks that the rest of `input` is that many headers.
    #[inline]
    fn parse(mut input: &'a [u8]) -> Option<Self> {
        let headers = Self { count: varint::take_size(&mut input)?, bytes: input };
        for _ in 0..headers.count {
            take_header(&mut input)?;
        }
        input.is_empty().then_some(headers)
    }

    /// Encodes `headers` into the empty `buffer`.
    pub(super) fn encode(headers: &[Header<'_>], buffer: &'a mut Vec<u8>) -> Self {
        for header in headers {
            put_nullable(buffer, Some(header.key));
            put_nullable(buffer, header.value);
        }
        Self { count: headers.len(), bytes: buffer }
    }
}

impl<'a> Iterator for Headers<'a> {
    type Item = Header<'a>;

    fn next(&mut self) -> Option<Header<'a>> {
        self.count = self.count.checked_sub(1)?;
        take_header(&mut self.bytes)
    }
}

#[inline]
fn take_header<'a>(input: &mut &'a [u8]) -> Option<Header<'a>> {
    Some(Header { key: take_nullable(input)??, value: take_nullable(input)? })
}

/// The outer `None` is malformed input. Any negative length means null.
#[inline]
fn take_nullable<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(varint::take_i32(input)?) {
        Ok(length) => input.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}

fn put_nullable(output: &mut Vec<u8>, field: Option<&[u8]>) {
    varint::put(output, field.map_or(-1, |bytes| bytes.len() as i64));
    output.extend_from_slice(field.unwrap_or_default());
}

fn nullable_size(field: Option<&[u8]>) -> usize {
    field.map_or(1, |bytes| varint::size(bytes.len() as i64) + bytes.len())
}
