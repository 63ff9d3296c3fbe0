//! Checks a produced set of messages of format 0 or 1, and makes one batch of it.
//!
//! The set is read twice: once as a stream, to check it, and then to build the batch. So a wrapper
//! that is refused never takes more memory than its longest message.

use super::codec::Checks;
use super::legacy_message::{LegacyFormat, Message, MessageHeader};
use super::legacy_reader::Messages;
use super::rules::MAX_RECORD_ERRORS;
use super::{
    BatchBuilder, Compression, InvalidBatch, ProduceRules, RecordError, RecordFault, TimestampType,
    ValidBatch, batches,
};
use crate::{Offset, Timestamp};

/// Messages without compression, or a single wrapper. Their own sizes and checksums are valid.
pub(super) struct MessageSet<'a> {
    bytes: &'a [u8],
    wrapper: Option<Message<'a>>,
    rules: &'a ProduceRules,
}

impl<'a> MessageSet<'a> {
    pub(super) fn parse(bytes: &'a [u8], rules: &'a ProduceRules) -> Result<Self, InvalidBatch> {
        let format = LegacyFormat::of_first(bytes);
        let (mut count, mut size, mut wrapper, mut is_mixed) = (0, 0, None, false);
        for batch in batches(bytes) {
            let batch = batch?;
            rules.check_size(batch.header())?;
            batch.check_crc()?;
            is_mixed |= batch.header().legacy_format() != format;
            if batch.header().is_wrapper() {
                wrapper = Some(Message::parse(batch.as_bytes())?);
            }
            count += 1;
            size += batch.header().size();
        }
        if count == 0 {
            Err(InvalidBatch::Truncated)
        } else if is_mixed {
            Err(InvalidBatch::MessageSet("its messages have different formats"))
        } else if wrapper.is_some() && count > 1 {
            Err(InvalidBatch::MessageSet("a wrapper must be its only message"))
        } else {
            Ok(Self { bytes: &bytes[..size], wrapper, rules })
        }
    }

    /// Whether converting it neither decompresses nor compresses.
    pub(super) fn needs_no_codec(&self) -> bool {
        self.wrapper.is_none() && self.target_compression() == Compression::None
    }

    /// A wrapper may decompress to `limit` bytes.
    pub(super) fn convert(&self, limit: usize) -> Result<ValidBatch, InvalidBatch> {
        let first_timestamp = self.check(limit)?;
        let compression = self.target_compression();
        let mut builder = BatchBuilder::new(compression, first_timestamp);
        builder.header.set_max_timestamp(self.rules.timestamp_type, self.rules.now);
        let mut messages = self.messages(limit)?;
        while let Some(message) = messages.next()? {
            builder.push_at(self.timestamp_of(&message.header), message.key, message.value, &[]);
            let (size, max) = (builder.size(), self.rules.max_message_bytes);
            if compression == Compression::None && size > max {
                return Err(InvalidBatch::TooLarge { size, max });
            }
        }
        drop(messages);
        let batch = builder.finish_at_level(self.rules.level);
        self.rules.check_size(batch.header())?;
        Ok(batch)
    }

    /// Returns the timestamp of the first record.
    fn check(&self, limit: usize) -> Result<Timestamp, InvalidBatch> {
        let record_rules = self.rules.for_records();
        let mut messages = self.messages(limit)?;
        let (mut index, mut errors) = (0, Vec::new());
        let (mut first_timestamp, mut last_offset) = (None, Offset(0));
        while let Some(message) = messages.next()? {
            if let Some(wrapper) = &self.wrapper {
                if message.header.format != wrapper.header.format {
                    return Err(InvalidBatch::MessageSet("its messages have different formats"));
                }
                message.check_crc()?;
            }
            let timestamp = self.timestamp_of(&message.header);
            let fault = record_rules.fault_of(message.key, timestamp);
            if let Some(fault) = fault.or(self.timestamp_type_fault(&message.header)) {
                errors.push(RecordError { index, fault });
                // Kafka takes each message outside a wrapper for a batch, and stops at a faulty one.
                if self.wrapper.is_none() || errors.len() == MAX_RECORD_ERRORS {
                    return Err(InvalidBatch::Rejected(errors));
                }
            }
            first_timestamp.get_or_insert(timestamp);
            last_offset = message.header.offset;
            index += 1;
        }
        // The messages are numbered anew, but Kafka refuses offsets that no consumer could read.
        if let Some(Message { header: wrapper, .. }) = &self.wrapper
            && wrapper.format == LegacyFormat::V1
            && wrapper.offset != Offset(0)
            && wrapper.offset < last_offset
        {
            return Err(InvalidBatch::MessageSet("a wrapper's offset is below its last message's"));
        }
        if !errors.is_empty() {
            return Err(InvalidBatch::Rejected(errors));
        }
        first_timestamp.ok_or(InvalidBatch::MessageSet("a wrapper holds no message"))
    }

    fn messages(&self, limit: usize) -> Result<Messages<'a>, InvalidBatch> {
        let longest = self.rules.record_limit(limit);
        match &self.wrapper {
            Some(wrapper) => Messages::of_wrapper(wrapper, Checks::PRODUCED, limit, longest),
            None => Ok(Messages::of_set(self.bytes)),
        }
    }

    fn target_compression(&self) -> Compression {
        let sent = self.wrapper.map_or(Compression::None, |wrapper| wrapper.header.compression);
        self.rules.compression.unwrap_or(sent)
    }

    /// The wrapper of `message`, or else the message itself.
    fn outer<'b>(&'b self, message: &'b MessageHeader) -> &'b MessageHeader {
        self.wrapper.as_ref().map_or(message, |wrapper| &wrapper.header)
    }

    /// The timestamp that `message` will have in the log.
    fn timestamp_of(&self, message: &MessageHeader) -> Timestamp {
        let outer = self.outer(message);
        match self.rules.timestamp_type {
            TimestampType::LogAppendTime => self.rules.now,
            TimestampType::CreateTime if outer.has_log_append_time => outer.timestamp,
            TimestampType::CreateTime => message.timestamp,
        }
    }

    /// A claim of log append time passes only if the timestamp can be taken for a create time.
    fn timestamp_type_fault(&self, message: &MessageHeader) -> Option<RecordFault> {
        let outer = self.outer(message);
        let has_create_time = self.rules.timestamp_type == TimestampType::CreateTime
            && outer.timestamp != Timestamp::NONE;
        (outer.has_log_append_time && !has_create_time).then_some(RecordFault::TimestampType)
    }
}
