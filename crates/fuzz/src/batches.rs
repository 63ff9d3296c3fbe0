//! The input is a byte that picks the topic's compression, and then a produced batch.

use bytes::Bytes;
use klamm_protocol::records::testing::{LENIENT, NOW};
use klamm_protocol::records::{
    Batch, BatchBuilder, BatchHeader, Budget, Compression, Header, ProduceRules, Records, Retained,
    ValidBatch, validate, validate_within,
};
use klamm_protocol::{Offset, ProducerEpoch, ProducerId, Timestamp};

const LENGTH: usize = 8;
const LEADER_EPOCH: usize = 12;
const MAGIC: usize = 16;
const CRC: usize = 17;
const ATTRIBUTES: usize = 21;

/// A batch that expands further would only slow the fuzzer down.
const MAX_RECORDS: i32 = 1000;
const MAX_CONTENT: usize = 1 << 20;

/// A record that outlives its reader.
#[derive(Debug, PartialEq)]
pub(crate) struct Owned {
    pub(crate) offset: Offset,
    pub(crate) timestamp: Timestamp,
    /// The key, the value, and those of each header.
    pub(crate) fields: Vec<Option<Vec<u8>>>,
}

pub fn check(input: &[u8]) -> Option<()> {
    let (&codec, sent) = input.split_first()?;
    let compression = Compression::ALL.get(usize::from(codec)).copied();
    let rules = ProduceRules { compression, ..LENIENT };
    let sent = repaired(sent)?;
    let batch = Batch::parse(&sent).ok().filter(|it| it.header().record_count() <= MAX_RECORDS)?;
    assert!(batch.marker().is_none() || batch.header().is_control());
    let records = read(batch.records());
    let fields = records.iter().flatten().flat_map(|record| &record.fields);
    if fields.flatten().map(Vec::len).sum::<usize>() > MAX_CONTENT {
        return None;
    }

    let verdict = validate(sent.clone(), &rules);
    if let Some(quick) = validate_within(&sent, &rules, &mut { Budget::REACTOR }) {
        assert_eq!(quick, verdict);
    }
    let valid = verdict.ok()?;
    assert_eq!(valid.header().compression(), compression.unwrap_or(batch.header().compression()));
    check_stored(&valid, &records.expect("an unreadable batch was accepted"));
    check_compaction(&valid);
    Some(())
}

/// What is stored is what was sent, under a header that tells the truth about it.
fn check_stored(valid: &ValidBatch, sent: &[Owned]) {
    let stored = read(valid.records()).unwrap();
    assert!(stored.iter().map(|it| &it.fields).eq(sent.iter().map(|it| &it.fields)));
    assert!(stored.iter().map(|it| it.offset.0).eq(0..valid.header().next_offset().0));
    let newest = stored.iter().map(|it| it.timestamp).fold(Timestamp::NONE, Timestamp::max);
    assert_eq!(valid.header().max_timestamp(), newest);
    assert_eq!(&validate(valid.to_vec().into(), &LENIENT).unwrap(), valid);
}

fn check_compaction(valid: &ValidBatch) {
    let bytes = valid.to_vec();
    let mut expected = read(valid.records()).unwrap();
    expected.retain(|record| record.offset.0 % 2 == 0);
    let batch = Batch::parse(&bytes).unwrap();
    let kept = match batch.retain(Some(NOW), |record| record.offset.0 % 2 == 0).unwrap() {
        Retained::Unchanged => valid.to_vec(),
        Retained::Rewritten(rewritten) => rewritten.to_vec(),
        Retained::Rewrapped(..) => panic!("a batch has become a wrapper"),
        Retained::Nothing => panic!("the first record is lost"),
    };
    let kept = Batch::parse(&kept).unwrap();
    kept.check_crc().unwrap();
    assert_eq!(kept.header().next_offset(), valid.header().next_offset());
    assert_eq!(read(kept.records()).unwrap(), expected);
}

pub(crate) fn read(mut records: Records<'_>) -> Option<Vec<Owned>> {
    let mut all = Vec::new();
    while let Some(record) = records.next().ok()? {
        let headers = record.headers.flat_map(|header| [Some(header.key), header.value]);
        let fields = [record.key, record.value].into_iter().chain(headers);
        let fields = fields.map(|field| field.map(<[u8]>::to_vec)).collect();
        all.push(Owned { offset: record.offset, timestamp: record.timestamp, fields });
    }
    Some(all)
}

/// The bytes as one batch, with the right length and checksum.
fn repaired(sent: &[u8]) -> Option<Bytes> {
    let length = u32::try_from(sent.len().checked_sub(LEADER_EPOCH)?).ok()?;
    let mut bytes = sent.to_vec();
    bytes[LENGTH..LEADER_EPOCH].copy_from_slice(&length.to_be_bytes());
    repair_checksums(&mut bytes);
    Some(bytes.into())
}

/// Gives each whole batch the checksum of what it holds.
pub(crate) fn repair_checksums(mut bytes: &mut [u8]) {
    while let Ok(header) = BatchHeader::parse(bytes)
        && let Some(batch) = bytes.split_off_mut(..header.size())
    {
        if header.legacy_format().is_some() {
            let crc = klamm_protocol::legacy_crc32(&batch[MAGIC..]);
            batch[LEADER_EPOCH..MAGIC].copy_from_slice(&crc.to_be_bytes());
            continue;
        }
        let crc = klamm_protocol::crc32c(&[&batch[ATTRIBUTES..]]);
        batch[CRC..ATTRIBUTES].copy_from_slice(&crc.to_be_bytes());
    }
}

/// A batch in each codec, kept as it is and converted to the next.
pub fn seeds() -> Vec<Vec<u8>> {
    let both = |compression: Compression| {
        let builder = BatchBuilder::new(compression, NOW);
        let mut builder = builder.producer(ProducerId(1), ProducerEpoch(0), 0);
        let header = Header { key: b"header", value: None };
        builder.push_at(Timestamp(NOW.0 + 1), Some(b"key"), None, &[header]);
        builder.push(None, Some(b"again and again and again and again"));
        builder.push(Some(b""), Some(b"value"));
        let batch = builder.finish().to_vec();
        [u8::MAX, (compression as u8 + 1) % 5].map(|codec| [&[codec][..], &batch].concat())
    };
    Compression::ALL.into_iter().flat_map(both).collect()
}
