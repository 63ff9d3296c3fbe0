//! Walks the messages of formats 0 and 1, in a set or in a wrapper.

use bytes::Buf;

use super::codec::{Body, Checks};
use super::legacy_message::{LOG_OVERHEAD, LegacyFormat, MIN_LENGTH, Message};
use super::rules::RecordLimit;
use super::{Compression, Headers, InvalidBatch, MAX_DECOMPRESSED_SIZE, Record};
use crate::Offset;

/// Messages as they were written, each lent until the next is read.
pub(super) struct Messages<'a> {
    body: Body<'a>,
    longest: RecordLimit,
}

impl<'a> Messages<'a> {
    pub(super) fn of_set(bytes: &'a [u8]) -> Self {
        Self { body: Body::Plain(bytes), longest: RecordLimit::NONE }
    }

    /// The messages in `wrapper`, which may decompress to `limit` bytes, and each to `longest`.
    pub(super) fn of_wrapper(
        wrapper: &Message<'a>,
        mut checks: Checks,
        limit: usize,
        longest: RecordLimit,
    ) -> Result<Self, InvalidBatch> {
        if wrapper.header.compression == Compression::Zstd {
            return Err(InvalidBatch::MessageSet("zstd needs message format 2"));
        }
        let value = wrapper.value.ok_or(InvalidBatch::MessageSet("a wrapper has no value"))?;
        checks.lz4_header_checksum = wrapper.header.format != LegacyFormat::V0;
        Ok(Self { body: Body::new(wrapper.header.compression, value, limit, checks), longest })
    }

    /// As in Kafka, the messages end quietly at one that is cut short.
    pub(super) fn next(&mut self) -> Result<Option<Message<'_>>, InvalidBatch> {
        let Some(mut length) = self.body.peek(LOG_OVERHEAD)?.get(8..LOG_OVERHEAD) else {
            return Ok(None);
        };
        let length = length.get_i32();
        if length < MIN_LENGTH {
            return Err(InvalidBatch::Length(length));
        }
        self.longest.check(length as usize)?;
        let Some(bytes) = self.body.take(LOG_OVERHEAD + length as usize)? else { return Ok(None) };
        let message = Message::parse(bytes)?;
        if message.header.compression != Compression::None {
            return Err(InvalidBatch::MessageSet("a wrapper holds a compressed message"));
        }
        Ok(Some(message))
    }
}

/// The records of one stored message, with the offsets and timestamps that a consumer sees.
pub(super) struct LegacyRecords<'a> {
    outer: Message<'a>,
    messages: Messages<'a>,
    /// What is added to the offsets that the messages were written with.
    shift: i64,
    /// No further record may have an earlier offset.
    next_offset: Offset,
}

impl<'a> LegacyRecords<'a> {
    /// Decompresses a wrapper of format 1 once, since its offsets count back from its last message.
    pub(super) fn new(bytes: &'a [u8]) -> Result<Self, InvalidBatch> {
        let outer = Message::parse(bytes)?;
        let open = || match outer.header.compression {
            Compression::None => Ok(Messages::of_set(bytes)),
            _ => Messages::of_wrapper(
                &outer,
                Checks::STORED,
                MAX_DECOMPRESSED_SIZE,
                RecordLimit::NONE,
            ),
        };
        let mut shift = 0;
        if outer.header.format == LegacyFormat::V1 && outer.header.compression != Compression::None
        {
            let mut messages = open()?;
            while let Some(message) = messages.next()? {
                shift = outer.header.offset.0.wrapping_sub(message.header.offset.0);
            }
        }
        Ok(Self { outer, messages: open()?, shift, next_offset: Offset(0) })
    }

    pub(super) fn next(&mut self) -> Result<Option<Record<'_>>, InvalidBatch> {
        let Some(message) = self.messages.next()? else { return Ok(None) };
        let outer = &self.outer.header;
        let offset = Offset(message.header.offset.0.wrapping_add(self.shift));
        if offset < self.next_offset || offset > outer.offset {
            return Err(InvalidBatch::MessageSet("a wrapper's offsets are out of order"));
        }
        self.next_offset = offset + 1;
        let timestamp =
            if outer.has_log_append_time { outer.timestamp } else { message.header.timestamp };
        let Message { key, value, .. } = message;
        Ok(Some(Record { offset, timestamp, key, value, headers: Headers::NONE }))
    }
}
