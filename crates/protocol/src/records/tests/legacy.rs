//! Messages of formats 0 and 1: produced, stored and fetched.

use bytes::BufMut;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::allocations::allocated_by;
use super::properties::{Entry, build, entries, read};
use super::*;
use crate::ErrorCode::{self, *};
use crate::records::LegacyFormat::{V0, V1};
use crate::records::testing::{batch, compressed, legacy, legacy_kinds, marker, stored, values};
use crate::{Offset, legacy_crc32};

const OLD: ProduceRules = ProduceRules { accepts: Accepts::AnyFormat, ..LENIENT };
const LOG_APPEND_TIME: u8 = 8;

/// A message, from the format's specification and not from the product's writer.
fn message(format: LegacyFormat, attributes: u8, offset: i64, entry: &Entry) -> Vec<u8> {
    let (timestamp, key, value, _) = entry;
    let mut body = vec![format as u8, attributes];
    if format == V1 {
        body.put_i64(*timestamp);
    }
    for field in [key, value] {
        body.put_i32(field.as_ref().map_or(-1, |bytes| bytes.len() as i32));
        body.put_slice(field.as_deref().unwrap_or_default());
    }
    let (length, crc) = (body.len() as u32 + 4, legacy_crc32(&body));
    [&offset.to_be_bytes()[..], &length.to_be_bytes(), &crc.to_be_bytes(), &body].concat()
}

fn of_value(value: impl Into<Vec<u8>>) -> Entry {
    (NOW.0, None, Some(value.into()), Vec::new())
}

fn plain(format: LegacyFormat, offset: i64) -> Vec<u8> {
    message(format, 0, offset, &of_value("value"))
}

fn wrap(format: LegacyFormat, compression: Compression, offset: i64, inner: Vec<u8>) -> Vec<u8> {
    message(format, compression as u8, offset, &of_value(compress(compression, inner, None)))
}

fn set_of((format, compression): (LegacyFormat, Compression), entries: &[Entry]) -> Vec<u8> {
    let messages = entries.iter().zip(0..).map(|(entry, offset)| message(format, 0, offset, entry));
    let messages = messages.collect::<Vec<_>>().concat();
    match compression {
        Compression::None => messages,
        _ => wrap(format, compression, entries.len() as i64 - 1, messages),
    }
}

/// What `format` can hold of `entries`.
fn held_by(format: LegacyFormat, entries: &[Entry]) -> Vec<Entry> {
    let held = |(timestamp, key, value, _): Entry| {
        (if format == V0 { -1 } else { timestamp }, key, value, Vec::new())
    };
    entries.iter().cloned().map(held).collect()
}

fn read_all(bytes: &[u8]) -> Vec<Entry> {
    let all = batches(bytes).map(Result::unwrap).inspect(|batch| batch.check_crc().unwrap());
    all.flat_map(|batch| read(batch.records()).unwrap()).collect()
}

fn offsets(bytes: &[u8]) -> Vec<i64> {
    values(bytes).into_iter().map(|(offset, _)| offset).collect()
}

fn refusal(set: Vec<u8>, rules: &ProduceRules) -> Option<ErrorCode> {
    validate(set.into(), rules).err().map(|error| error.code())
}

fn down(format: LegacyFormat, stored: &[u8], from: i64, max_bytes: usize) -> Converted {
    DownConverter::new(format).convert(stored, Offset(from), max_bytes).unwrap()
}

#[test]
fn message_sets_are_checked() {
    let gzip = |format, offset, inner| wrap(format, Compression::Gzip, offset, inner);
    let mut flipped = plain(V1, 0);
    *flipped.last_mut().unwrap() ^= 1;
    let no_value = message(V1, Compression::Gzip as u8, 0, &(0, None, None, Vec::new()));
    for (name, set, expected) in [
        ("a message and a half", plain(V1, 0).repeat(2)[..60].to_vec(), None),
        ("half a message", plain(V1, 0)[..30].to_vec(), Some(InvalidRecord)),
        ("any offsets", [plain(V0, 9), plain(V0, -1)].concat(), None),
        ("a flipped bit", flipped.clone(), Some(CorruptMessage)),
        ("a flipped bit in a wrapper", gzip(V1, 0, flipped), Some(CorruptMessage)),
        ("both formats", [plain(V0, 0), plain(V1, 1)].concat(), Some(InvalidRecord)),
        ("a batch after it", [plain(V1, 0), batch(&["a"]).to_vec()].concat(), Some(InvalidRecord)),
        ("another format in a wrapper", gzip(V1, 0, plain(V0, 0)), Some(InvalidRecord)),
        ("two wrappers", gzip(V1, 0, plain(V1, 0)).repeat(2), Some(InvalidRecord)),
        ("an empty wrapper", gzip(V1, 0, Vec::new()), Some(InvalidRecord)),
        ("a wrapper without a value", no_value, Some(InvalidRecord)),
        ("a wrapper at offset 0", gzip(V1, 0, plain(V1, 5)), None),
        ("a wrapper below its message", gzip(V1, 4, plain(V1, 5)), Some(InvalidRecord)),
        ("zstd", wrap(V1, Compression::Zstd, 0, plain(V1, 0)), Some(InvalidRecord)),
        ("noise as gzip", message(V1, 1, 0, &of_value("noise")), Some(UnknownServerError)),
        ("a zstd batch", compressed(Compression::Zstd, &["a"]).to_vec(), None),
    ] {
        assert_eq!(refusal(set, &OLD), expected, "{name}");
    }
    assert_eq!(refusal(plain(V1, 0), &LENIENT), Some(InvalidRecord));
}

#[test]
fn a_topics_rules_apply_to_the_converted_batch() {
    let compacted = ProduceRules { requires_key: true, ..OLD };
    assert_eq!(refusal(plain(V0, 0), &compacted), Some(InvalidRecord));

    let small = ProduceRules { max_message_bytes: 100, ..OLD };
    assert_eq!(refusal(plain(V0, 0), &small), None);
    assert_eq!(refusal(plain(V0, 0).repeat(5), &small), Some(MessageTooLarge));

    let timestamp_before_max = std::time::Duration::ZERO;
    let later = ProduceRules { now: Timestamp(NOW.0 + 1), timestamp_before_max, ..OLD };
    assert_eq!(refusal(plain(V0, 0), &later), None);
    assert_eq!(refusal(plain(V1, 0), &later), Some(InvalidTimestamp));

    let stamping = ProduceRules { timestamp_type: TimestampType::LogAppendTime, ..later };
    let stamped = validate(plain(V0, 0).into(), &stamping).unwrap();
    assert_eq!(stamps(&stamped), [(0, NOW.0 + 1)]);
    let claimed = message(V1, LOG_APPEND_TIME, 0, &of_value("a"));
    assert_eq!(refusal(claimed, &stamping), Some(InvalidTimestamp));
}

#[test]
fn only_format_0_has_the_wrong_lz4_header_checksum() {
    // The frame of Kafka's writer, after the fields of a wrapper without a key.
    let written = |format| legacy(format, Compression::Lz4, &[(0, "k", Some("v"))]);
    assert_eq!(written(V0)[26..33], [0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x1a]);
    assert_eq!(written(V1)[34..41], [0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82]);

    for (format, expected) in [(V0, None), (V1, Some(UnknownServerError))] {
        let mut frame = compress(Compression::Lz4, plain(format, 0), None);
        frame[6] = 0x1a;
        let set = message(format, Compression::Lz4 as u8, 0, &of_value(frame));
        assert_eq!(refusal(set, &OLD), expected);
    }
}

#[test]
fn a_bomb_is_refused_in_little_memory() {
    let megabyte = message(V1, 0, 0, &of_value(vec![0; 1 << 20]));
    let packed = compress(Compression::Snappy, megabyte.clone(), None);
    let snappy = |value: Vec<u8>| message(V1, Compression::Snappy as u8, 0, &of_value(value));
    let many_messages = snappy(packed.repeat(129));

    let mut claim = megabyte[..30].to_vec();
    claim[8..12].copy_from_slice(&i32::MAX.to_be_bytes());
    let one_message =
        snappy([compress(Compression::Snappy, claim, None), packed.repeat(129)].concat());

    let nested = (0..3).fold(snappy(packed), |inner, _| wrap(V1, Compression::Gzip, 0, inner));

    let rules = ProduceRules { max_message_bytes: 8 << 20, ..OLD };
    for (bomb, expected) in
        [(many_messages, MessageTooLarge), (one_message, MessageTooLarge), (nested, InvalidRecord)]
    {
        let (verdict, allocated) = allocated_by(|| refusal(bomb, &rules));
        assert_eq!(verdict, Some(expected));
        assert!(allocated < 8 << 20, "{allocated}");
    }
}

#[test]
fn only_small_sets_without_compression_are_converted_on_the_reactor() {
    let is_quick =
        |set: Vec<u8>| validate_within(&set.into(), &OLD, &mut { Budget::REACTOR }).is_some();
    assert!(is_quick(plain(V1, 0).repeat(100)));
    assert!(!is_quick(plain(V1, 0).repeat(10_000)));
    assert!(!is_quick(wrap(V1, Compression::Lz4, 0, plain(V1, 0))));
}

#[test]
fn a_stored_wrapper_has_absolute_offsets_in_format_0_and_relative_ones_in_format_1() {
    let inner = |format, offsets: [i64; 2]| offsets.map(|offset| plain(format, offset)).concat();
    for wrapper in [
        wrap(V0, Compression::Gzip, 13, inner(V0, [10, 13])),
        wrap(V1, Compression::Gzip, 13, inner(V1, [2, 5])),
    ] {
        assert_eq!(offsets(&wrapper), [10, 13]);
        let batch = Batch::parse(&wrapper).unwrap();
        let start =
            |previous_end| batch.exact_header(Offset(previous_end)).unwrap().base_offset().0;
        assert_eq!(
            (batch.header().base_offset().0, start(0), start(12), start(20)),
            (13, 10, 12, 10)
        );
    }
}

#[test]
fn a_wrappers_log_append_time_is_that_of_its_messages() {
    let inner = compress(Compression::Gzip, plain(V1, 0), None);
    let wrapper = message(V1, 1 | LOG_APPEND_TIME, 0, &(7, None, Some(inner), Vec::new()));
    assert_eq!(read_all(&wrapper)[0].0, 7);
}

#[test]
fn a_conversion_passes_over_markers_and_stops_at_zstd() {
    let log = [
        stored(marker(1, 0, TxnOutcome::Commit), 0, 0),
        stored(batch(&["a", "b"]), 1, 0),
        stored(compressed(Compression::Zstd, &["c"]), 3, 0),
    ];
    let only_marker = down(V1, &log[0], 0, 1000);
    assert_eq!((only_marker.messages.len(), only_marker.skipped_to), (0, Offset(1)));
    assert_eq!(offsets(&down(V1, &log.concat(), 0, 1000).messages), [1, 2]);
    assert_eq!(offsets(&down(V1, &log.concat(), 2, 1000).messages), [2]);
    let refused = DownConverter::new(V1).convert(&log.concat(), Offset(3), 1000);
    assert_eq!(refused.unwrap_err().code(), UnsupportedCompressionType);
}

#[test]
fn a_batch_that_expands_hugely_is_converted_a_wrapper_at_a_time() {
    let value = "a".repeat(400_000);
    let log = compressed(Compression::Lz4, &[&*value; 100]).to_vec();
    let (converted, allocated) = allocated_by(|| down(V1, &log, 50, 1));
    assert_eq!(offsets(&converted.messages), [48, 49, 50]);
    assert!(allocated < 8 << 20, "{allocated}");

    let mut converter = DownConverter::new(V1);
    let converted = converter.convert(&log, Offset(0), usize::MAX).unwrap();
    assert!(converter.is_spent() && offsets(&converted.messages).len() < 100);
}

fn kinds() -> impl Strategy<Value = (LegacyFormat, Compression)> {
    select(legacy_kinds().collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_set_is_read_and_converted_with_all_that_it_holds(kind in kinds(), entries in entries()) {
        let (set, expected) = (set_of(kind, &entries), held_by(kind.0, &entries));
        prop_assert_eq!(&read_all(&set), &expected);
        let valid = validate(set.into(), &OLD).unwrap();
        prop_assert_eq!(valid.header().compression(), kind.1);
        prop_assert_eq!(read(valid.records()).unwrap(), expected);
        prop_assert_eq!(accept(valid.to_vec()).unwrap(), valid);
    }

    #[test]
    fn an_old_consumer_gets_every_record_once_under_any_limit(
        parts in vec((kinds(), any::<bool>(), entries()), 1..4),
        format in select(LegacyFormat::ALL.to_vec()),
        max_bytes in 0..600_usize,
    ) {
        let (mut log, mut expected) = (Vec::new(), Vec::new());
        for ((old, compression), is_old, entries) in &parts {
            let batch = accept(build(*compression, entries)).unwrap();
            let batch = stored(batch, expected.len() as i64, 0);
            log.extend(if *is_old { down(*old, &batch, 0, usize::MAX).messages } else { batch });
            expected.extend(held_by(if *is_old { format.min(*old) } else { format }, entries));
        }
        let mut fetched = Vec::new();
        while fetched.len() < expected.len() {
            let messages = down(format, &log, fetched.len() as i64, max_bytes).messages;
            let headers: Vec<_> = batches(&messages).map(|it| *it.unwrap().header()).collect();
            prop_assert!(headers.len() == 1 || (1..=max_bytes).contains(&messages.len()));
            prop_assert!(headers.iter().all(|it| it.legacy_format().unwrap() <= format));
            let first = fetched.len() as i64;
            fetched.extend(read_all(&messages));
            prop_assert!(offsets(&messages).into_iter().eq(first..fetched.len() as i64));
        }
        prop_assert_eq!(fetched, expected);
    }

    #[test]
    fn compaction_keeps_a_wrappers_format_and_offsets(
        kind in kinds(),
        entries in entries(),
        kept: [bool; 5],
    ) {
        let (set, mut left) = (set_of(kind, &entries), Vec::new());
        for batch in batches(&set).map(Result::unwrap) {
            match batch.retain(Some(NOW), |record| kept[record.offset.0 as usize]).unwrap() {
                Retained::Nothing => {}
                Retained::Unchanged => left.extend(batch.as_bytes()),
                Retained::Rewrapped(header, wrapper) => {
                    prop_assert_eq!((header.legacy_format().unwrap(), header.compression()), kind);
                    left.extend(wrapper);
                }
                Retained::Rewritten(_) => panic!("the format has changed"),
            }
        }
        let all = (0..).zip(held_by(kind.0, &entries));
        let expected = all.filter(|(offset, _)| kept[*offset as usize]);
        prop_assert!(offsets(&left).into_iter().zip(read_all(&left)).eq(expected));
    }

    /// The wrapper's checksum is made after the damage, so that this reaches the inner messages.
    #[test]
    fn a_damaged_set_is_refused_or_stored_readably(
        (format, compression) in kinds(),
        entries in entries(),
        damage in vec(any::<(Index, u8)>(), 1..4),
        is_codec_damaged: bool,
    ) {
        let harm = |mut bytes: Vec<u8>| {
            damage.iter().for_each(|(position, byte)| *position.get_mut(&mut bytes) = *byte);
            bytes
        };
        let (inner, last) = (set_of((format, Compression::None), &entries), entries.len() as i64 - 1);
        let set = match (compression, is_codec_damaged) {
            (Compression::None, _) => harm(inner),
            (_, false) => wrap(format, compression, last, harm(inner)),
            (_, true) => {
                let value = harm(compress(compression, inner, None));
                message(format, compression as u8, last, &of_value(value))
            }
        };
        for batch in batches(&set).flatten() {
            let retained = batch.retain(None, |record| record.key.is_some());
            prop_assert_eq!(retained.is_ok(), read(batch.records()).is_ok());
            let _ = batch.exact_header(Offset(0));
        }
        let _ = DownConverter::new(V0).convert(&set, Offset(1), 100);
        if let Ok(valid) = validate(set.into(), &OLD) {
            let stored = read(valid.records()).unwrap();
            prop_assert_eq!(&stored[..], &held_by(format, &entries)[..stored.len()]);
        }
    }
}
