use bytes::Bytes;
use kafka_protocol::records::RecordBatchDecoder;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

type Field = Option<Vec<u8>>;
/// A timestamp, a key, a value and headers.
pub(super) type Entry = (i64, Field, Field, Vec<(Vec<u8>, Field)>);

pub(super) fn entries() -> impl Strategy<Value = Vec<Entry>> {
    let field = || proptest::option::of(vec(0..4_u8, 0..150));
    let headers = vec((vec(b'a'..b'c', 0..2), field()), 0..3);
    vec((-1..1_i64 << 50, field(), field(), headers), 1..5)
}

fn codec() -> impl Strategy<Value = Compression> {
    select(Compression::ALL.to_vec())
}

pub(super) fn build(compression: Compression, entries: &[Entry]) -> Vec<u8> {
    let mut builder = BatchBuilder::new(compression, NOW);
    for (timestamp, key, value, headers) in entries {
        let headers = headers.iter().map(|(key, value)| Header { key, value: value.as_deref() });
        let headers: Vec<_> = headers.collect();
        builder.push_at(Timestamp(*timestamp), key.as_deref(), value.as_deref(), &headers);
    }
    builder.finish().to_vec()
}

pub(super) fn read(mut records: Records<'_>) -> Result<Vec<Entry>, InvalidBatch> {
    let owned = |field: Option<&[u8]>| field.map(<[u8]>::to_vec);
    let mut entries = Vec::new();
    while let Some(record) = records.next()? {
        let headers = record.headers.map(|header| (header.key.to_vec(), owned(header.value)));
        entries.push((
            record.timestamp.0,
            owned(record.key),
            owned(record.value),
            headers.collect(),
        ));
    }
    Ok(entries)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn varints_round_trip(value: i64, shift in 0..64) {
        let value = value >> shift;
        let mut bytes = Vec::new();
        varint::put(&mut bytes, value);
        prop_assert_eq!(bytes.len(), varint::size(value));
        prop_assert_eq!(varint::take_i64(&mut &bytes[..]), Some(value));
        prop_assert_eq!(varint::take_i64(&mut &bytes[..bytes.len() - 1]), None);
        if let Ok(value) = i32::try_from(value) {
            prop_assert_eq!(varint::take_i32(&mut &bytes[..]), Some(value));
        }
    }

    #[test]
    fn records_round_trip(compression in codec(), entries in entries()) {
        let sent = build(compression, &entries);
        let valid = accept(sent.clone()).unwrap();
        prop_assert_eq!(valid.to_vec(), sent);
        prop_assert_eq!(read(valid.records()).unwrap(), entries);
    }

    #[test]
    fn another_implementation_reads_what_is_built(entries in entries()) {
        let mut bytes = Bytes::from(build(Compression::None, &entries));
        let theirs = RecordBatchDecoder::decode(&mut bytes).unwrap().records;
        prop_assert_eq!(theirs.len(), entries.len());
        for (record, (timestamp, key, value, _)) in theirs.iter().zip(&entries) {
            prop_assert_eq!(record.timestamp, *timestamp);
            prop_assert_eq!(record.key.as_deref(), key.as_deref());
            prop_assert_eq!(record.value.as_deref(), value.as_deref());
        }
    }

    #[test]
    fn a_log_cut_anywhere_yields_its_whole_batches(entries in entries(), cut: Index) {
        let batch = build(Compression::None, &entries);
        let log = batch.repeat(3);
        let cut = cut.index(log.len() + 1);
        prop_assert_eq!(batches(&log[..cut]).map(Result::unwrap).count(), cut / batch.len());
    }

    /// The checksum is repaired, so that the damage reaches the codecs and the record reader.
    #[test]
    fn a_damaged_batch_is_refused_or_stored_readably(
        compression in codec(),
        entries in entries(),
        damage in vec(any::<(Index, u8)>(), 1..4),
    ) {
        let mut sent = build(compression, &entries);
        for (position, byte) in damage {
            let position = position.index(sent.len());
            sent = patched(sent, position, &[byte]);
        }
        for batch in batches(&sent).flatten() {
            let is_readable = read(batch.records()).is_ok();
            let retained = batch.retain(Some(NOW), |record| record.key.is_some());
            prop_assert_eq!(retained.is_ok(), is_readable);
            prop_assert!(batch.marker().is_none());
        }
        let verdict = accept(sent.clone());
        if let Some(quick) = validate_within(&sent.into(), &LENIENT, &mut { Budget::REACTOR }) {
            prop_assert_eq!(&quick, &verdict);
        }
        if let Ok(valid) = verdict {
            let offsets = stamps(&valid).into_iter().map(|(offset, _)| offset);
            prop_assert!(offsets.eq(0..valid.header().next_offset().0));
        }
    }
}
