//! A batch on its way into a log.

use bytes::Bytes;

use super::{BatchHeader, Records, TimestampType};
use crate::{LeaderEpoch, Offset, Timestamp};

/// A batch that was validated or built here. The header is a copy, so that the body can stay in
/// the buffer that it arrived in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValidBatch {
    pub(super) header: BatchHeader,
    pub(super) body: Bytes,
}

impl ValidBatch {
    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    /// Gives the batch its place in a log.
    pub fn assign(&mut self, base_offset: Offset, leader_epoch: LeaderEpoch) {
        self.header.assign(base_offset, leader_epoch);
    }

    /// Makes `now` the timestamp of every record.
    pub fn set_log_append_time(&mut self, now: Timestamp) {
        self.set_max_timestamp(TimestampType::LogAppendTime, now);
    }

    /// The header and the body, for one vectored write.
    pub fn slices(&self) -> [&[u8]; 2] {
        [self.header.as_bytes(), &self.body]
    }

    pub fn to_vec(&self) -> Vec<u8> {
        self.slices().concat()
    }

    pub fn records(&self) -> Records<'_> {
        Records::of_batch(self.header, &self.body)
    }

    /// Reads the body again, for the checksum, only if this changes the header.
    pub(super) fn set_max_timestamp(&mut self, kind: TimestampType, timestamp: Timestamp) {
        if (self.header.timestamp_type(), self.header.max_timestamp()) != (kind, timestamp) {
            self.header.set_max_timestamp(kind, timestamp);
            self.header.set_length_and_crc(&self.body);
        }
    }
}
