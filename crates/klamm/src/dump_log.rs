//! `klamm dump-log`: prints segments, indexes and snapshots, in the words of Kafka's own tool.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use klamm_protocol::records::{
    Batch, BatchHeader, HEADER_SIZE, LegacyFormat, Record, TimestampType,
};
use klamm_protocol::{LeaderEpoch, ProducerEpoch, ProducerId};

use crate::result::CliResult;

/// Print segments, indexes and snapshots, and fail if one is damaged
#[derive(clap::Args)]
pub(crate) struct Args {
    /// .log, .index, .timeindex, .txnindex and .snapshot files
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Print every record under its batch
    #[arg(long)]
    records: bool,
}

pub(crate) fn run(args: Args) -> CliResult {
    let mut out = BufWriter::new(io::stdout().lock());
    for path in &args.files {
        let Err(error) = dump(path, args.records, &mut out) else { continue };
        // A reader such as `head` has seen enough.
        let is_unread = error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe);
        return if is_unread { Ok(()) } else { Err(format!("{path:?}: {error}").into()) };
    }
    Ok(())
}

fn dump(path: &Path, with_records: bool, out: &mut impl Write) -> CliResult {
    writeln!(out, "Dumping {}", path.display())?;
    if path.extension().is_some_and(|extension| extension == "log") {
        dump_segment(BufReader::new(File::open(path)?), with_records, out)?;
    } else {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let inspection = klamm_log::inspect(&name, &fs::read(path)?)
            .ok_or("this is not named like a segment, an index or a snapshot")?;
        inspection.lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        inspection.damage.map_or(Ok(()), Err)?;
    }
    Ok(out.flush()?)
}

/// Goes on past a batch with bad contents, since its length still leads to the next.
fn dump_segment(mut file: impl Read, with_records: bool, out: &mut impl Write) -> CliResult {
    let (mut bytes, mut position, mut first_damage) = (Vec::new(), 0, None);
    while fill_to(HEADER_SIZE, &mut bytes, &mut file)? > 0 {
        let at = move |error| format!("at byte {position}, {error}");
        let size = BatchHeader::parse(&bytes).map_err(at)?.size();
        fill_to(size, &mut bytes, &mut file)?;
        let batch = Batch::parse(&bytes).map_err(at)?;
        let mut checked = batch.check_crc();
        write_batch(&batch, position, checked.is_ok(), out)?;
        let mut records = batch.records();
        while with_records && checked.is_ok() {
            match records.next() {
                Ok(Some(record)) => write_record(&batch, record, out)?,
                Ok(None) => break,
                Err(error) => checked = Err(error),
            }
        }
        drop(records);
        first_damage = first_damage.or(checked.err().map(at));
        position += size;
        // A message of format 0 or 1 may be shorter than what was read for its header.
        bytes.drain(..size);
    }
    Ok(first_damage.map_or(Ok(()), Err)?)
}

/// Reads until `bytes` has `size` of them or the file ends, and returns how many it has.
fn fill_to(size: usize, bytes: &mut Vec<u8>, file: &mut impl Read) -> io::Result<usize> {
    file.take(size.saturating_sub(bytes.len()) as u64).read_to_end(bytes)?;
    Ok(bytes.len())
}

fn write_batch(
    batch: &Batch<'_>,
    position: usize,
    is_valid: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let header = batch.header();
    match header.legacy_format() {
        Some(format) => write!(out, "offset: {} magic: {}", header.last_offset(), format as u8)?,
        None => write_format_2_fields(header, out)?,
    }
    write!(out, " position: {position} {}: {}", timestamp_type(header), header.max_timestamp())?;
    write!(out, " size: {} compresscodec: {}", header.size(), header.compression())?;
    writeln!(out, " crc: {} isvalid: {is_valid}", header.crc())
}

fn timestamp_type(header: &BatchHeader) -> &'static str {
    match (header.legacy_format(), header.timestamp_type()) {
        (Some(LegacyFormat::V0), _) => "NoTimestampType",
        (_, TimestampType::CreateTime) => "CreateTime",
        (_, TimestampType::LogAppendTime) => "LogAppendTime",
    }
}

fn write_format_2_fields(header: &BatchHeader, out: &mut impl Write) -> io::Result<()> {
    let (id, epoch) = header.producer().unzip();
    let (first, last, count) = (header.base_offset(), header.last_offset(), header.record_count());
    write!(out, "baseOffset: {first} lastOffset: {last} count: {count}")?;
    write!(
        out,
        " baseSequence: {} lastSequence: {}",
        header.base_sequence(),
        header.last_sequence()
    )?;
    write!(out, " producerId: {}", ProducerId::to_wire(id))?;
    write!(out, " producerEpoch: {}", ProducerEpoch::to_wire(epoch))?;
    write!(out, " partitionLeaderEpoch: {}", LeaderEpoch::to_wire(header.leader_epoch()))?;
    write!(
        out,
        " isTransactional: {} isControl: {}",
        header.is_transactional(),
        header.is_control()
    )?;
    if let Some(horizon) = header.delete_horizon() {
        write!(out, " deleteHorizonMs: {horizon}")?;
    }
    Ok(())
}

fn write_record(batch: &Batch<'_>, record: Record<'_>, out: &mut impl Write) -> io::Result<()> {
    let kind = timestamp_type(batch.header());
    write!(out, "| offset: {} {kind}: {}", record.offset, record.timestamp)?;
    if let Some(marker) = batch.marker() {
        let (outcome, epoch) = (marker.outcome, marker.coordinator_epoch);
        return writeln!(out, " endTxnMarker: {outcome:?} coordinatorEpoch: {epoch}");
    }
    write!(out, " key: {} value: {}", Quoted(record.key), Quoted(record.value))?;
    for header in record.headers {
        write!(out, " header: {}={}", Quoted(Some(header.key)), Quoted(header.value))?;
    }
    writeln!(out)
}

/// A client's bytes, escaped so that they stay on their line.
struct Quoted<'a>(Option<&'a [u8]>);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(bytes) => write!(formatter, "{:?}", String::from_utf8_lossy(bytes)),
            None => formatter.write_str("null"),
        }
    }
}
