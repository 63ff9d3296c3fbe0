//! The `.snapshot` file: producer state as of the offset in its name.
//!
//! Kafka writes one entry for each producer, with its last batch, and on reading lets a later entry
//! replace an earlier one. We write an entry for each remembered batch, oldest first. Kafka reads
//! the same state from that, and a batch resent across our restart is still known as a duplicate.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut};
use klamm_protocol::{Offset, ProducerEpoch, ProducerId, Timestamp, crc32c};

use super::Producers;
use super::producer::{BatchMetadata, Producer};

const VERSION: i16 = 1;
const ENTRY_SIZE: usize = 46;

const NO_BATCH: BatchMetadata = BatchMetadata {
    last_sequence: -1,
    offset_delta: 0,
    last_offset: Offset(-1),
    timestamp: Timestamp::NONE,
};

pub(crate) fn encode(producers: &Producers) -> Vec<u8> {
    let mut entries = Vec::new();
    for (id, producer) in producers.iter() {
        let mut batches = producer.batches.iter().copied();
        let last = batches.next_back().unwrap_or(NO_BATCH);
        let last = BatchMetadata { timestamp: producer.last_timestamp, ..last };
        for batch in batches.chain([last]) {
            entries.put_i64(id.0);
            entries.put_i16(producer.epoch.0);
            entries.put_i32(batch.last_sequence);
            entries.put_i64(batch.last_offset.0);
            entries.put_i32(batch.offset_delta);
            entries.put_i64(batch.timestamp.0);
            entries.put_i32(producer.coordinator_epoch);
            entries.put_i64(Offset::to_wire(producer.transaction_start));
        }
    }
    let array = [&((entries.len() / ENTRY_SIZE) as i32).to_be_bytes(), &entries[..]].concat();
    [&VERSION.to_be_bytes()[..], &crc32c(&[&array]).to_be_bytes(), &array].concat()
}

/// `None` if the file is damaged.
pub(crate) fn decode(mut bytes: &[u8]) -> Option<Producers> {
    bytes.try_get_i16().ok().filter(|version| *version == VERSION)?;
    bytes.try_get_u32().ok().filter(|crc| *crc == crc32c(&[bytes]))?;
    let count = usize::try_from(bytes.try_get_i32().ok()?).ok()?;
    let (entries, []) = bytes.as_chunks::<ENTRY_SIZE>() else { return None };
    if entries.len() != count {
        return None;
    }
    let mut by_id = BTreeMap::new();
    entries.iter().for_each(|entry| restore(&mut by_id, entry));
    Some(Producers::restored(by_id))
}

fn restore(by_id: &mut BTreeMap<ProducerId, Box<Producer>>, mut entry: &[u8]) {
    let (id, epoch) = (ProducerId(entry.get_i64()), ProducerEpoch(entry.get_i16()));
    let batch = BatchMetadata {
        last_sequence: entry.get_i32(),
        last_offset: Offset(entry.get_i64()),
        offset_delta: entry.get_i32(),
        timestamp: Timestamp(entry.get_i64()),
    };
    let producer = by_id.entry(id).or_insert_with(|| Box::new(Producer::new(epoch)));
    if batch.last_offset.0 >= 0 {
        producer.remember(batch);
    }
    producer.last_timestamp = batch.timestamp;
    producer.coordinator_epoch = entry.get_i32();
    producer.transaction_start = Offset::from_wire(entry.get_i64());
}
