//! Odd and damaged batches, each with the answer that Kafka 4.3.1 gave to it.
//! The two cases marked otherwise make Kafka fail internally, with `UNKNOWN_SERVER_ERROR`.

use super::*;
use crate::ErrorCode::{self, *};
use crate::records::testing::{batch, compressed, idempotent, marker, stored};

type Case = (&'static str, Vec<u8>, Option<ErrorCode>);

#[track_caller]
fn assert_verdicts(cases: impl IntoIterator<Item = Case>) {
    for (name, bytes, expected) in cases {
        let verdict = accept(bytes).err();
        assert_eq!(verdict.as_ref().map(InvalidBatch::code), expected, "{name}: {verdict:?}");
    }
}

fn two() -> Vec<u8> {
    batch(&["one", "two"]).to_vec()
}

#[test]
fn a_partition_takes_exactly_one_whole_batch() {
    let length = |length: i32| patched(two(), LENGTH, &length.to_be_bytes());
    assert_verdicts([
        ("one batch", two(), None),
        ("nothing", vec![], Some(InvalidRecord)),
        ("part of a header", two()[..30].to_vec(), Some(InvalidRecord)),
        ("part of a body", two()[..70].to_vec(), Some(InvalidRecord)),
        ("two batches", two().repeat(2), Some(InvalidRecord)),
        ("a batch and a half", two().repeat(2)[..150].to_vec(), None),
        ("a batch and zeros", [two(), vec![0; 20]].concat(), Some(CorruptMessage)),
        ("a negative length", length(-1), Some(CorruptMessage)),
        // Not as in Kafka.
        ("a length below the header's", length(30)[..42].to_vec(), Some(CorruptMessage)),
        ("a huge length", length(1 << 30), Some(InvalidRecord)),
    ]);
}

#[test]
fn headers_are_checked() {
    let mut flipped = two();
    flipped[70] ^= 1;
    let int = |position, value: i32| patched(two(), position, &value.to_be_bytes());
    assert_verdicts([
        ("magic 1", patched(two(), MAGIC, &[1]), Some(InvalidRecord)),
        ("magic 3", patched(two(), MAGIC, &[3]), Some(CorruptMessage)),
        ("a flipped bit", flipped, Some(CorruptMessage)),
        ("codec 5", patched(two(), FLAGS, &[5]), Some(UnknownServerError)),
        ("a base offset", stored(batch(&["a"]), 7, -1), Some(InvalidRecord)),
        ("any leader epoch", stored(batch(&["a"]), 0, 99), None),
        ("no records", batch(&[]).to_vec(), Some(InvalidRecord)),
        ("a count beyond the offsets", int(RECORD_COUNT, 3), Some(InvalidRecord)),
        ("offsets beyond the count", int(LAST_OFFSET_DELTA, 2), Some(InvalidRecord)),
        (
            "a marker",
            patched(marker(1, 0, TxnOutcome::Commit).to_vec(), FLAGS, &[0x20]),
            Some(InvalidRecord),
        ),
        ("no sequence", idempotent(1, 0, -1, &["a"]).to_vec(), Some(InvalidRecord)),
        ("a claim of log append time", patched(two(), FLAGS, &[8]), None),
    ]);
}

#[test]
fn records_are_checked() {
    let plain = |count, body: &[u8]| with_body(Compression::None, count, body);
    let zstd =
        |count, body| with_body(Compression::Zstd, count, &compress(Compression::Zstd, body, None));
    let refused = Some(InvalidRecord);
    assert_verdicts([
        ("the smallest record", plain(1, &[12, 0, 0, 0, 1, 1, 0]), None),
        ("too few records", plain(2, &body_of(&["a"])), refused),
        ("too many records", plain(1, &body_of(&["a", "b"])), refused),
        ("too few compressed records", zstd(2, body_of(&["a"])), refused),
        ("too many compressed records", zstd(1, body_of(&["a", "b"])), refused),
        ("a negative record length", plain(1, &[1, 0, 0, 0, 1, 1, 0]), refused),
        ("a record longer than its fields", plain(1, &[14, 0, 0, 0, 1, 1, 0, 0]), refused),
        ("a key longer than its record", plain(1, &[12, 0, 0, 0, 100, 1, 0]), refused),
        ("a key length of -2", plain(1, &[12, 0, 0, 0, 3, 1, 0]), None),
        ("a negative header count", plain(1, &[12, 0, 0, 0, 1, 1, 1]), refused),
        ("a missing header", plain(1, &[12, 0, 0, 0, 1, 1, 2]), refused),
        ("a null header key", plain(1, &[16, 0, 0, 0, 1, 1, 2, 1, 1]), refused),
        ("a header key that is not text", plain(1, &[18, 0, 0, 0, 1, 1, 2, 2, 255, 1]), None),
        ("a wrong offset delta", plain(1, &[12, 0, 0, 8, 1, 1, 0]), None),
        // Not as in Kafka.
        ("a wrong compressed offset delta", zstd(1, vec![12, 0, 0, 8, 1, 1, 0]), None),
    ]);
}

#[test]
fn compressed_bodies_are_checked() {
    let sound = |compression| compressed(compression, &["a", "b"]).to_vec();
    let noise = |compression| with_body(compression, 1, &[0x55; 40]);
    let refused = Some(UnknownServerError);
    assert_verdicts([
        ("gzip", sound(Compression::Gzip), None),
        ("snappy", sound(Compression::Snappy), None),
        ("lz4", sound(Compression::Lz4), None),
        ("zstd", sound(Compression::Zstd), None),
        ("noise as gzip", noise(Compression::Gzip), refused),
        ("noise as snappy", noise(Compression::Snappy), refused),
        ("noise as lz4", noise(Compression::Lz4), refused),
        ("noise as zstd", noise(Compression::Zstd), refused),
    ]);
}
