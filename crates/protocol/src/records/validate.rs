//! Decides whether a produced batch may be appended. The checks come in Kafka's order, so that a
//! batch with two faults gets the same error from both.

use bytes::Bytes;

use super::codec::Checks;
use super::reader::BatchRecords;
use super::rules::MAX_RECORD_ERRORS;
use super::up_convert::MessageSet;
use super::{
    Accepts, Batch, BatchBuilder, BatchHeader, Compression, HEADER_SIZE, InvalidBatch,
    LegacyFormat, MAX_DECOMPRESSED_SIZE, ProduceRules, Record, RecordError, RecordFault,
    TimestampType, ValidBatch, batches,
};
use crate::{Offset, Timestamp};

/// What a byte of a message set costs to convert, beside a byte of a batch that is only read.
const CONVERSION_COST: usize = 8;

/// How much validation a thread that must not block may still do. Share one across a request.
#[derive(Debug)]
pub struct Budget(usize);

impl Budget {
    /// A few milliseconds at worst: 2 MiB read or decompressed, or a quarter of that with gzip.
    pub const REACTOR: Self = Self(2 << 20);
}

/// Checks the `records` of one partition of a produce request, however long that takes.
///
/// The body is shared with `records`, unless it has to be converted, compressed or numbered anew.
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
    if is_message_set(&records, rules) {
        return MessageSet::parse(&records, rules)?.convert(limit);
    }
    let batch = only_batch(&records, rules)?;
    let header = check_header(&batch, rules)?;
    let reader = || {
        BatchRecords::new(header, batch.body(), limit, Checks::PRODUCED)
            .with_record_limit(rules.record_limit(limit))
    };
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
    if is_message_set(records, rules) {
        return convert_within(records, rules, budget);
    }
    let batch = only_batch(records, rules)?;
    let size = batch.header().size();
    let cost_per_byte = if batch.header().compression() == Compression::Gzip { 4 } else { 1 };
    let limit = (budget.0 / cost_per_byte).checked_sub(size);
    let Some(limit) = limit.filter(|_| keeps_compression(batch.header(), rules)) else {
        return Ok(None);
    };
    budget.0 -= size * cost_per_byte;
    let header = check_header(&batch, rules)?;
    let mut reader = BatchRecords::new(header, batch.body(), limit, Checks::PRODUCED)
        .with_record_limit(rules.record_limit(MAX_DECOMPRESSED_SIZE));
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

fn is_message_set(records: &[u8], rules: &ProduceRules) -> bool {
    rules.accepts == Accepts::AnyFormat && LegacyFormat::of_first(records).is_some()
}

fn convert_within(
    records: &[u8],
    rules: &ProduceRules,
    budget: &mut Budget,
) -> Result<Option<ValidBatch>, InvalidBatch> {
    let Some(left) = budget.0.checked_sub(records.len() * CONVERSION_COST) else { return Ok(None) };
    budget.0 = left;
    let set = MessageSet::parse(records, rules)?;
    if set.needs_no_codec() { set.convert(0).map(Some) } else { Ok(None) }
}

/// Kafka ignores part of a second batch, and refuses a whole one.
fn only_batch<'a>(records: &'a [u8], rules: &ProduceRules) -> Result<Batch<'a>, InvalidBatch> {
    refuse_legacy(records)?;
    let batch = Batch::parse(records)?;
    if batch.header().compression() == Compression::Zstd
        && rules.accepts == Accepts::BatchWithoutZstd
    {
        return Err(InvalidBatch::ZstdTooEarly);
    }
    let rest = &records[batch.header().size()..];
    refuse_legacy(rest)?;
    if batches(rest).next().transpose()?.is_some() {
        return Err(InvalidBatch::SeveralBatches);
    }
    if batch.header().base_offset() != Offset(0) {
        return Err(InvalidBatch::BaseOffset(batch.header().base_offset()));
    }
    rules.check_size(batch.header())?;
    Ok(batch)
}

fn refuse_legacy(records: &[u8]) -> Result<(), InvalidBatch> {
    LegacyFormat::of_first(records).map_or(Ok(()), |format| Err(InvalidBatch::Magic(format as i8)))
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
    records: &mut BatchRecords<'_>,
    sent: &BatchHeader,
    rules: &ProduceRules,
) -> Result<Summary, InvalidBatch> {
    let record_rules = rules.for_records();
    let is_stamped_twice = rules.timestamp_type == TimestampType::LogAppendTime
        && sent.timestamp_type() == TimestampType::LogAppendTime;
    let fault_of = |&Record { key, timestamp, .. }: &Record<'_>| {
        let fault = record_rules.fault_of(key, timestamp);
        fault.or(is_stamped_twice.then_some(RecordFault::TimestampType))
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
    mut records: BatchRecords<'_>,
    rules: &ProduceRules,
) -> Result<ValidBatch, InvalidBatch> {
    header.set_compression(rules.compression.unwrap_or(header.compression()));
    let mut builder = BatchBuilder::with_header(header);
    while let Some(record) = records.next()? {
        builder.push_record(&Record { offset: builder.next_offset(), ..record });
    }
    let batch = builder.build(rules.level);
    rules.check_size(batch.header())?;
    Ok(batch)
}
