//! Writes KRaft's files and reads them back, for tests and the fuzzer.

use klamm_config::BrokerConfig;
use klamm_metadata::import::ImportedTree;
use klamm_protocol::messages::Stored;
use klamm_protocol::messages::kraft::{MetadataRecord, Voter, VotersRecord};
use klamm_protocol::records::{BatchBuilder, Compression};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp, crc32c};

use crate::convert::convert;
use crate::replay::{Position, Replay, SNAPSHOT_FOOTER, VOTERS};

/// Where a batch's checksum is. It covers all that follows, beginning with two bytes of attributes.
const CRC: std::ops::Range<usize> = 17..21;
const CONTROL_FLAG: u8 = 0x20;

pub fn batch(base: i64, epoch: i32, records: &[MetadataRecord]) -> Vec<u8> {
    let values = Vec::from_iter(records.iter().map(|record| record.write().unwrap()));
    raw_batch(base, epoch, None, &values)
}

pub fn voters_batch(base: i64, epoch: i32, ids: &[i32]) -> Vec<u8> {
    let voters = ids.iter().map(|&id| Voter::default().with_voter_id(id)).collect();
    let mut value = Vec::new();
    VotersRecord { voters }.write(0, &mut value).unwrap();
    raw_batch(base, epoch, Some(&VOTERS), &[value])
}

pub fn snapshot(records: &[MetadataRecord]) -> Vec<u8> {
    let footer = raw_batch(records.len() as i64, 0, Some(&SNAPSHOT_FOOTER), &[vec![0; 3]]);
    if records.is_empty() { footer } else { [batch(0, 0, records), footer].concat() }
}

/// With a key it is a control batch.
pub fn raw_batch(base: i64, epoch: i32, key: Option<&[u8]>, values: &[Vec<u8>]) -> Vec<u8> {
    let mut builder = BatchBuilder::new(Compression::None, Timestamp(0));
    values.iter().for_each(|value| builder.push(key, Some(value)));
    let mut batch = builder.finish();
    batch.assign(Offset(base), LeaderEpoch(epoch));
    let mut bytes = batch.to_vec();
    if key.is_some() {
        bytes[CRC.end + 1] |= CONTROL_FLAG;
        let crc = crc32c(&[&bytes[CRC.end..]]);
        bytes[CRC].copy_from_slice(&crc.to_be_bytes());
    }
    bytes
}

/// The tree of a snapshot that ends at `end` in epoch 1, and of a segment that begins at offset 0.
pub fn tree_of(snapshot: &[u8], end: i64, segment: &[u8]) -> Result<ImportedTree, String> {
    let position = Position { epoch: LeaderEpoch(1), end_offset: Offset(end) };
    let mut replay = Replay::from_snapshot(position, snapshot)?;
    replay.add_segment(Offset(0), segment)?;
    convert(&replay.image, &BrokerConfig::default(), None).map_err(|error| error.to_string())
}
