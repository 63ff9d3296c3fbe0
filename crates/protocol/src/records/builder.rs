//! Writes batches.

use super::{BatchHeader, Compression, HEADER_SIZE, Header, Headers, Record, ValidBatch, codec};
use crate::{Offset, ProducerEpoch, ProducerId, Timestamp};

/// Collects records, and compresses them when it is finished.
#[derive(Clone, Debug)]
pub struct BatchBuilder {
    pub(super) header: BatchHeader,
    body: Vec<u8>,
    count: i32,
    max_timestamp: Timestamp,
}

impl BatchBuilder {
    /// Starts a batch whose records are created at `timestamp`.
    pub fn new(compression: Compression, timestamp: Timestamp) -> Self {
        let mut header = BatchHeader::blank(timestamp);
        header.set_compression(compression);
        Self::with_header(header)
    }

    pub(super) fn with_header(header: BatchHeader) -> Self {
        Self { header, body: Vec::new(), count: 0, max_timestamp: Timestamp::NONE }
    }

    #[must_use]
    pub fn producer(mut self, id: ProducerId, epoch: ProducerEpoch, base_sequence: i32) -> Self {
        self.header.set_producer(id, epoch, base_sequence);
        self
    }

    #[must_use]
    pub fn transactional(mut self) -> Self {
        self.header.set_transactional();
        self
    }

    pub fn push(&mut self, key: Option<&[u8]>, value: Option<&[u8]>) {
        self.push_at(self.header.base_timestamp(), key, value, &[]);
    }

    /// Adds a record with a timestamp and headers of its own.
    pub fn push_at(
        &mut self,
        timestamp: Timestamp,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: &[Header<'_>],
    ) {
        let mut encoded = Vec::new();
        let headers = Headers::encode(headers, &mut encoded);
        self.push_record(&Record { offset: self.next_offset(), timestamp, key, value, headers });
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The size of the batch so far, before compression.
    pub fn size(&self) -> usize {
        HEADER_SIZE + self.body.len()
    }

    pub fn finish(self) -> ValidBatch {
        self.finish_at_level(None)
    }

    /// `None` is the codec's default level.
    pub(super) fn finish_at_level(mut self, level: Option<i32>) -> ValidBatch {
        self.header.set_last_offset_delta(self.count - 1);
        self.build(level)
    }

    pub(super) fn next_offset(&self) -> Offset {
        self.header.base_offset() + i64::from(self.count)
    }

    pub(super) fn push_record(&mut self, record: &Record<'_>) {
        record.put(&mut self.body, &self.header);
        self.max_timestamp = self.max_timestamp.max(record.timestamp);
        self.count += 1;
    }

    /// Finishes the batch with the last offset that its header already has.
    pub(super) fn build(self, level: Option<i32>) -> ValidBatch {
        let Self { mut header, body, count, max_timestamp } = self;
        let body = codec::compress(header.compression(), body, level);
        header.set_record_count(count);
        header.set_max_timestamp(header.timestamp_type(), max_timestamp);
        header.set_length_and_crc(&body);
        ValidBatch { header, body: body.into() }
    }
}
