mod allocations;
mod clients;
mod codecs;
mod compaction;
mod legacy;
mod properties;
mod validation;
mod verdicts;

use super::codec::compress;
use super::testing::{LENIENT, NOW};
use super::*;
use crate::Timestamp;

// Where the fields that tests damage start, from the format's specification.
const LENGTH: usize = 8;
const MAGIC: usize = 16;
const FLAGS: usize = 22;
const LAST_OFFSET_DELTA: usize = 23;
const MAX_TIMESTAMP: usize = 35;
const RECORD_COUNT: usize = 57;

/// `batch` with `field` written at `position`, and a checksum to match.
fn patched(mut batch: Vec<u8>, position: usize, field: &[u8]) -> Vec<u8> {
    batch[position..position + field.len()].copy_from_slice(field);
    let crc = crate::crc32c(&[&batch[21..]]);
    batch[17..21].copy_from_slice(&crc.to_be_bytes());
    batch
}

/// A sound header that counts `count` records, in front of any body.
fn with_body(compression: Compression, count: i32, body: &[u8]) -> Vec<u8> {
    let mut header = BatchHeader::blank(NOW);
    header.set_compression(compression);
    header.set_record_count(count);
    header.set_last_offset_delta(count - 1);
    header.set_max_timestamp(TimestampType::CreateTime, NOW);
    header.set_length_and_crc(body);
    [header.as_bytes(), body].concat()
}

/// The uncompressed body of a batch of these values.
fn body_of(values: &[&str]) -> Vec<u8> {
    testing::batch(values).slices()[1].to_vec()
}

/// Records made at these times, each with a key.
fn timed(compression: Compression, timestamps: &[i64]) -> ValidBatch {
    let mut builder = BatchBuilder::new(compression, Timestamp(timestamps[0]));
    for &timestamp in timestamps {
        builder.push_at(Timestamp(timestamp), Some(b"key"), Some(b"value"), &[]);
    }
    builder.finish()
}

fn accept(batch: Vec<u8>) -> Result<ValidBatch, InvalidBatch> {
    validate(batch.into(), &LENIENT)
}

/// The offset and timestamp of each record, once the batch has been written and read back.
fn stamps(batch: &ValidBatch) -> Vec<(i64, i64)> {
    let bytes = batch.to_vec();
    let batch = Batch::parse(&bytes).unwrap();
    batch.check_crc().unwrap();
    let (mut records, mut stamps) = (batch.records(), Vec::new());
    while let Some(record) = records.next().unwrap() {
        stamps.push((record.offset.0, record.timestamp.0));
    }
    stamps
}
