//! Batches for tests, and a way to read them back.

use std::time::Duration;

use super::legacy_writer::LegacyWriter;
use super::{
    Accepts, BatchBuilder, Compression, Headers, LegacyFormat, Marker, ProduceRules, Record,
    TimestampType, TxnOutcome, ValidBatch, batches,
};
use crate::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, Timestamp};

/// The time of every fixture that is not given one.
pub const NOW: Timestamp = Timestamp(1_700_000_000_000);

/// Rules that accept any well-formed batch.
pub const LENIENT: ProduceRules = ProduceRules {
    max_message_bytes: usize::MAX,
    max_decompressed_message_bytes: usize::MAX,
    compression: None,
    level: None,
    accepts: Accepts::Batch,
    timestamp_type: TimestampType::CreateTime,
    timestamp_before_max: Duration::MAX,
    timestamp_after_max: Duration::MAX,
    requires_key: false,
    now: NOW,
};

/// Records without keys, uncompressed.
pub fn batch(values: &[&str]) -> ValidBatch {
    batch_at(NOW, values)
}

pub fn batch_at(timestamp: Timestamp, values: &[&str]) -> ValidBatch {
    fill(BatchBuilder::new(Compression::None, timestamp), values)
}

pub fn compressed(compression: Compression, values: &[&str]) -> ValidBatch {
    fill(BatchBuilder::new(compression, NOW), values)
}

/// Keys with their values, where `None` makes a tombstone.
pub fn keyed(entries: &[(&str, Option<&str>)]) -> ValidBatch {
    let mut builder = BatchBuilder::new(Compression::None, NOW);
    for (key, value) in entries {
        builder.push(Some(key.as_bytes()), value.map(str::as_bytes));
    }
    builder.finish()
}

pub fn idempotent(producer: i64, epoch: i16, sequence: i32, values: &[&str]) -> ValidBatch {
    fill(from_producer(producer, epoch, sequence), values)
}

pub fn transactional(producer: i64, epoch: i16, sequence: i32, values: &[&str]) -> ValidBatch {
    fill(from_producer(producer, epoch, sequence).transactional(), values)
}

/// A marker from a coordinator in epoch 0.
pub fn marker(producer: i64, epoch: i16, outcome: TxnOutcome) -> ValidBatch {
    let marker = Marker { outcome, coordinator_epoch: 0 };
    ValidBatch::marker(ProducerId(producer), ProducerEpoch(epoch), marker, NOW)
}

/// The bytes of `batch` as a leader stored it.
pub fn stored(mut batch: ValidBatch, base_offset: i64, leader_epoch: i32) -> Vec<u8> {
    batch.assign(Offset(base_offset), LeaderEpoch(leader_epoch));
    batch.to_vec()
}

/// Offsets with their keys and values, as Kafka stored them in `format`: in one wrapper, if they are
/// compressed. Each record is as many milliseconds after [`NOW`] as its offset.
pub fn legacy(
    format: LegacyFormat,
    compression: Compression,
    entries: &[(i64, &str, Option<&str>)],
) -> Vec<u8> {
    let mut writer = LegacyWriter::new(format, compression, TimestampType::CreateTime);
    for &(offset, key, value) in entries {
        writer.push(&Record {
            offset: Offset(offset),
            timestamp: Timestamp(NOW.0 + offset),
            key: Some(key.as_bytes()),
            value: value.map(str::as_bytes),
            headers: Headers::NONE,
        });
    }
    let mut bytes = Vec::new();
    writer.flush(&mut bytes);
    bytes
}

/// Every format and codec that [`legacy`] takes.
pub fn legacy_kinds() -> impl Iterator<Item = (LegacyFormat, Compression)> {
    let codecs = [Compression::None, Compression::Gzip, Compression::Snappy, Compression::Lz4];
    LegacyFormat::ALL.into_iter().flat_map(move |format| codecs.map(|codec| (format, codec)))
}

/// The offset and value of every data record in `bytes`. Panics if a batch is damaged.
pub fn values(bytes: &[u8]) -> Vec<(i64, String)> {
    let mut values = Vec::new();
    for batch in batches(bytes).map(Result::unwrap) {
        batch.check_crc().unwrap();
        let mut records = batch.records();
        while let Some(record) = records.next().unwrap().filter(|_| !batch.header().is_control()) {
            let value = String::from_utf8_lossy(record.value.unwrap_or_default());
            values.push((record.offset.0, value.into_owned()));
        }
    }
    values
}

fn from_producer(producer: i64, epoch: i16, sequence: i32) -> BatchBuilder {
    let builder = BatchBuilder::new(Compression::None, NOW);
    builder.producer(ProducerId(producer), ProducerEpoch(epoch), sequence)
}

fn fill(mut builder: BatchBuilder, values: &[&str]) -> ValidBatch {
    for value in values {
        builder.push(None, Some(value.as_bytes()));
    }
    builder.finish()
}
