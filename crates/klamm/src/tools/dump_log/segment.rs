//! Reads a segment batch by batch, and prints a batch.

use std::io::{self, Read, Write};

use klamm_protocol::records::{Batch, BatchHeader, HEADER_SIZE, InvalidBatch};
use klamm_protocol::{LeaderEpoch, ProducerEpoch, ProducerId};

use super::record::{RecordFormat, timestamp_type};
use crate::tools::java::optional_long;

pub(super) struct Segment<R> {
    file: R,
    bytes: Vec<u8>,
    /// How many of `bytes` are the batch that was last returned.
    returned: usize,
    position: u64,
}

impl<R: Read> Segment<R> {
    pub(super) fn new(file: R) -> Self {
        Self { file, bytes: Vec::new(), returned: 0, position: 0 }
    }

    /// Where the next batch starts.
    pub(super) fn position(&self) -> u64 {
        self.position
    }

    pub(super) fn next_batch(&mut self) -> io::Result<Result<Option<Batch<'_>>, InvalidBatch>> {
        // A message of format 0 or 1 may be shorter than what was read for its header.
        self.bytes.drain(..std::mem::take(&mut self.returned));
        self.fill_to(HEADER_SIZE)?;
        if self.bytes.is_empty() {
            return Ok(Ok(None));
        }
        let size = match BatchHeader::parse(&self.bytes) {
            Ok(header) => header.size(),
            Err(error) => return Ok(Err(error)),
        };
        self.fill_to(size)?;
        let batch = Batch::parse(&self.bytes);
        if batch.is_ok() {
            self.returned = size;
            self.position += size as u64;
        }
        Ok(batch.map(Some))
    }

    /// Reads until there are `size` bytes or the file ends.
    fn fill_to(&mut self, size: usize) -> io::Result<()> {
        let missing = size.saturating_sub(self.bytes.len()) as u64;
        (&mut self.file).take(missing).read_to_end(&mut self.bytes).map(drop)
    }
}

pub(super) fn is_cut_short(error: &InvalidBatch) -> bool {
    *error == InvalidBatch::Truncated
}

/// With a `format`, the records too. Returns what is wrong with the batch.
pub(super) fn write_batch(
    batch: &Batch<'_>,
    position: u64,
    format: Option<&RecordFormat>,
    out: &mut impl Write,
) -> io::Result<Result<(), InvalidBatch>> {
    let (header, checked) = (batch.header(), batch.check_crc());
    let magic = header.legacy_format().map_or(2, |format| format as u8);
    if magic < 2 {
        write!(out, "offset: {}", header.last_offset())?;
    } else {
        write_format_2_fields(header, out)?;
    }
    write!(out, " position: {position} {}: {}", timestamp_type(header), header.max_timestamp())?;
    write!(out, " size: {} magic: {magic} compresscodec: {}", header.size(), header.compression())?;
    writeln!(out, " crc: {} isvalid: {}", header.crc(), checked.is_ok())?;
    let (Some(format), Ok(())) = (format, &checked) else { return Ok(checked) };
    let mut records = batch.records();
    loop {
        match records.next() {
            Ok(Some(record)) => format.write(batch, &record, out)?,
            end => return Ok(end.map(drop)),
        }
    }
}

fn write_format_2_fields(header: &BatchHeader, out: &mut impl Write) -> io::Result<()> {
    let (first, last, count) = (header.base_offset(), header.last_offset(), header.record_count());
    write!(out, "baseOffset: {first} lastOffset: {last} count: {count}")?;
    let (first, last) = (header.base_sequence(), header.last_sequence());
    write!(out, " baseSequence: {first} lastSequence: {last}")?;
    let (id, epoch) = header.producer().unzip();
    write!(out, " producerId: {}", ProducerId::to_wire(id))?;
    write!(out, " producerEpoch: {}", ProducerEpoch::to_wire(epoch))?;
    write!(out, " partitionLeaderEpoch: {}", LeaderEpoch::to_wire(header.leader_epoch()))?;
    write!(out, " isTransactional: {}", header.is_transactional())?;
    write!(out, " isControl: {}", header.is_control())?;
    write!(out, " deleteHorizonMs: {}", optional_long(header.delete_horizon()))
}
