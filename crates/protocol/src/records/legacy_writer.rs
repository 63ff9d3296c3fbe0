//! Writes records as messages of format 0 or 1, which have no headers.

use std::mem;

use super::legacy_message::{LegacyFormat, MessageHeader, put_message};
use super::{Compression, Record, TimestampType, codec};
use crate::{Offset, Timestamp};

/// Collects records, and puts them in one wrapper if they are to be compressed.
pub(super) struct LegacyWriter {
    /// It has the last record's offset, and the greatest timestamp.
    wrapper: MessageHeader,
    first_offset: Offset,
    messages: Vec<u8>,
}

impl LegacyWriter {
    pub(super) fn new(
        format: LegacyFormat,
        compression: Compression,
        timestamp_type: TimestampType,
    ) -> Self {
        let wrapper = MessageHeader {
            offset: Offset(0),
            length: 0,
            crc: 0,
            format,
            compression,
            has_log_append_time: timestamp_type == TimestampType::LogAppendTime,
            timestamp: Timestamp::NONE,
        };
        Self { wrapper, first_offset: Offset(0), messages: Vec::new() }
    }

    pub(super) fn push(&mut self, record: &Record<'_>) {
        let &Record { mut offset, timestamp, key, value, .. } = record;
        if self.messages.is_empty() {
            self.first_offset = offset;
            self.wrapper.timestamp = timestamp;
        }
        self.wrapper.offset = offset;
        self.wrapper.timestamp = self.wrapper.timestamp.max(timestamp);
        let is_wrapped = self.wrapper.compression != Compression::None;
        if is_wrapped && self.wrapper.format == LegacyFormat::V1 {
            offset = Offset(offset - self.first_offset);
        }
        let compression = Compression::None;
        let header = MessageHeader { offset, timestamp, compression, ..self.wrapper };
        put_message(&mut self.messages, &header, key, value);
    }

    /// The size of the messages so far, before compression.
    pub(super) fn size(&self) -> usize {
        self.messages.len()
    }

    pub(super) fn last_offset(&self) -> Offset {
        self.wrapper.offset
    }

    /// Forgets the records so far.
    pub(super) fn clear(&mut self) {
        self.messages.clear();
    }

    /// Appends the records so far to `output`, and starts again.
    pub(super) fn flush(&mut self, output: &mut Vec<u8>) {
        let MessageHeader { format, compression, .. } = self.wrapper;
        if compression == Compression::None || self.messages.is_empty() {
            return output.append(&mut self.messages);
        }
        let mut value = codec::compress(compression, mem::take(&mut self.messages), None);
        if (format, compression) == (LegacyFormat::V0, Compression::Lz4) {
            codec::use_format_0_header_checksum(&mut value);
        }
        put_message(output, &self.wrapper, None, Some(&value));
    }
}
