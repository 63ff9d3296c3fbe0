//! Decides whether a produced batch may be appended. The checks come in Kafka's order, so that a
//! batch with two faults gets the same error from both.

use std::time::Duration;

use bytes::Bytes;

use super::{
    Batch, BatchBuilder, BatchHeader, Compression, HEADER_SIZE, InvalidBatch,
    MAX_DECOMPRESSED_SIZE, Record, RecordError, RecordFault, Records, TimestampType, ValidBatch,
    batches,
};
use crate::{Offset, Timestamp};

/// A small batch can hold millions of faulty records, and a reply should not list them all.
const MAX_RECORD_ERRORS: usize = 1000;

/// What a topic, and the request's version, ask of a batch.
#[derive(Clone, Copy, Debug)]
pub struct ProduceRules {
    pub max_message_bytes: usize,
    /// The topic's `compression.type`. `None` keeps the producer's.
    pub compression: Option<Compression>,
    /// The level for `compression`. `None` is the codec's default.
    pub level: Option<i32>,
    /// Whether the request's version is 7 or later.
    pub accepts_zstd: bool,
    pub timestamp_type: TimestampType,
    pub timestamp_before_max: Duration,
    pub timestamp_after_max: Duration,
    /// Whether the topic is compacted.
    pub requires_key: bool,
    pub now: Timestamp,
}

/// How much validation a thread that must not block may still do. Share one across a request.
#[derive(Debug)]
pub struct Budget(usize);

impl Budget {
    /// A few milliseconds at worst: 2 MiB read or decompressed, or a quarter of that with gzip.
    pub const REACTOR: Self = Self(2 << 20);
}

/// Checks the `records` of one partition of a produce request, however long that takes.
///
/// The body is shared with `records`, unless it has to be compressed or numbered anew.
pub fn validate(records: Bytes, rules: &ProduceRules) -> Result<ValidBatch, InvalidBatch> {
    validate_up_to(records, rules, MAX_DECOMPRESSED_SIZE)
}

/// As [`validate`], but a batch that decompresses to more than `limit` bytes expands too far.
/// So does one with a record of over a quarter of that, unless the topic would take it uncompressed.
pub fn validate_up_to(
    records: Bytes,
    rules: &ProduceRules,
    limit: usize,
) -> Result<ValidBatch, InvalidBatch> {
    let batch = only_batch(&records, rules)?;
    let header = check_header(&batch, rules)?;
    let longest = (limit / 4).max(rules.max_message_bytes);
    let reader = || Records::new(header, batch.body(), limit).refusing_records_over(longest);
    let summary = check_records(&mut reader(), batch.header(), rules)?;
    if summary.is_consecutive && keeps_compression(&header, rules) {
        Ok(in_place(&records, &batch, summary.max_timestamp, rules))
    } else {
        rewrite(header, reader(), rules)
    }
}

/// As [`validate`], but gives up with `None` rather than exceed `budget` or compress anything.
/// The caller then calls [`validate`] on a thread that may block.
pub fn validate_within(
    records: &Bytes,
    rules: &ProduceRules,
    budget: &mut Budget,
) -> Option<Result<ValidBatch, InvalidBatch>> {
    try_within(records, rules, budget).transpose()
}

fn try_within(
    records: &Bytes,
    rules: &ProduceRules,
    budget: &mut Budget,
) -> Result<Option<ValidBatch>, InvalidBatch> {
    let batch = only_batch(records, rules)?;
    let size = batch.header().size();
    let cost_per_byte = if batch.header().compression() == Compression::Gzip { 4 } else { 1 };
    let limit = (budget.0 / cost_per_byte).checked_sub(size);
    let Some(limit) = limit.filter(|_| keeps_compression(batch.header(), rules)) else {
        return Ok(None);
    };
    budget.0 -= size * cost_per_byte;
    let mut reader = Records::new(check_header(&batch, rules)?, batch.body(), limit);
    let summary = check_records(&mut reader, batch.header(), rules);
    budget.0 = budget.0.saturating_sub(reader.decompressed() * cost_per_byte);
    match summary {
        Ok(Summary { is_consecutive: true, max_timestamp }) => {
            Ok(Some(in_place(records, &batch, max_timestamp, rules)))
        }
        Ok(_) => Ok(None),
        Err(InvalidBatch::ExpandsTooFar) => {
            budget.0 = 0;
            Ok(None)
        }
        Err(error @ InvalidBatch::Undecodable(..)) => {
            // The codec does not say how much it did before it failed.
            budget.0 = 0;
            Err(error)
        }
        Err(error) => Err(error),
    }
}

/// Kafka ignores part of a second batch, and refuses a whole one.
fn only_batch<'a>(records: &'a [u8], rules: &ProduceRules) -> Result<Batch<'a>, InvalidBatch> {
    let batch = Batch::parse(records)?;
    if batch.header().compression() == Compression::Zstd && !rules.accepts_zstd {
        return Err(InvalidBatch::ZstdTooEarly);
    }
    if batches(&records[batch.header().size()..]).next().transpose()?.is_some() {
        return Err(InvalidBatch::SeveralBatches);
    }
    if batch.header().base_offset() != Offset(0) {
        return Err(InvalidBatch::BaseOffset(batch.header().base_offset()));
    }
    check_size(batch.header(), rules)?;
    Ok(batch)
}

fn check_size(header: &BatchHeader, rules: &ProduceRules) -> Result<(), InvalidBatch> {
    let (size, max) = (header.size(), rules.max_message_bytes);
    if size > max { Err(InvalidBatch::TooLarge { size, max }) } else { Ok(()) }
}

/// Returns the header to read the records with: one that shows the timestamps that they will have
/// in the log, whatever timestamp type the producer claims.
fn check_header(batch: &Batch<'_>, rules: &ProduceRules) -> Result<BatchHeader, InvalidBatch> {
    batch.check_crc()?;
    let mut header = *batch.header();
    let (count, last_delta) = (header.record_count(), header.last_offset_delta());
    if count <= 0 || last_delta != count - 1 {
        return Err(InvalidBatch::RecordCount { count, last_delta });
    }
    if header.is_control() {
        return Err(InvalidBatch::Control);
    }
    if header.producer().is_some() && header.base_sequence() < 0 {
        return Err(InvalidBatch::Sequence(header.base_sequence()));
    }
    header.set_max_timestamp(rules.timestamp_type, rules.now);
    Ok(header)
}

struct Summary {
    max_timestamp: Timestamp,
    /// Whether the records are numbered from 0 without gaps. Some clients get that wrong.
    is_consecutive: bool,
}

fn check_records(
    records: &mut Records<'_>,
    sent: &BatchHeader,
    rules: &ProduceRules,
) -> Result<Summary, InvalidBatch> {
    let earliest = rules.now - rules.timestamp_before_max;
    let latest = rules.now + rules.timestamp_after_max;
    let is_stamped_twice = rules.timestamp_type == TimestampType::LogAppendTime
        && sent.timestamp_type() == TimestampType::LogAppendTime;
    let fault_of = |&Record { key, timestamp, .. }: &Record<'_>| {
        if rules.requires_key && key.is_none() {
            Some(RecordFault::NoKey)
        } else if (timestamp < earliest || timestamp > latest) && timestamp != Timestamp::NONE {
            Some(RecordFault::Timestamp { timestamp, earliest, latest })
        } else {
            is_stamped_twice.then_some(RecordFault::TimestampType)
        }
    };

    let mut summary = Summary { max_timestamp: Timestamp::NONE, is_consecutive: true };
    let mut errors = Vec::new();
    let mut index = 0;
    while let Some(record) = records.next()? {
        if let Some(fault) = fault_of(&record) {
            errors.push(RecordError { index, fault });
            if errors.len() == MAX_RECORD_ERRORS {
                break;
            }
        }
        summary.max_timestamp = summary.max_timestamp.max(record.timestamp);
        summary.is_consecutive &= record.offset == Offset(index.into());
        index += 1;
    }
    if errors.is_empty() { Ok(summary) } else { Err(InvalidBatch::Rejected(errors)) }
}

fn keeps_compression(header: &BatchHeader, rules: &ProduceRules) -> bool {
    rules.compression.is_none_or(|wanted| wanted == header.compression())
}

fn in_place(
    records: &Bytes,
    batch: &Batch<'_>,
    max_timestamp: Timestamp,
    rules: &ProduceRules,
) -> ValidBatch {
    let mut valid = ValidBatch {
        header: *batch.header(),
        body: records.slice(HEADER_SIZE..batch.header().size()),
    };
    valid.set_max_timestamp(rules.timestamp_type, max_timestamp);
    valid
}

fn rewrite(
    mut header: BatchHeader,
    mut records: Records<'_>,
    rules: &ProduceRules,
) -> Result<ValidBatch, InvalidBatch> {
    header.set_compression(rules.compression.unwrap_or(header.compression()));
    let mut builder = BatchBuilder::with_header(header);
    while let Some(record) = records.next()? {
        builder.push_record(&Record { offset: builder.next_offset(), ..record });
    }
    let batch = builder.build(rules.level);
    check_size(batch.header(), rules)?;
    Ok(batch)
}
