//! The input is a byte that picks the topic's compression and a wrapper, and then messages of format
//! 0 or 1. They are taken as a produce, and as what a log holds.

use bytes::{BufMut, Bytes};
use klamm_protocol::records::testing::{LENIENT, legacy, legacy_kinds};
use klamm_protocol::records::{
    Accepts, Batch, Budget, Compression, DownConverter, LegacyFormat, ProduceRules, Retained,
    ValidBatch, batches, validate_up_to, validate_within,
};
use klamm_protocol::{Offset, Timestamp};

use crate::batches::{Owned, read, repair_checksums};

/// A wrapper that expands further would only slow the fuzzer down.
const MAX_CONTENT: usize = 1 << 20;
/// Set in the first byte to put the messages in a wrapper, after their checksums are repaired.
const WRAP: u8 = 0x80;

pub fn check(input: &[u8]) -> Option<()> {
    let (&choice, sent) = input.split_first()?;
    let mut sent = sent.to_vec();
    repair_checksums(&mut sent);
    let format = batches(&sent).next()?.ok()?.header().legacy_format()?;
    if choice & WRAP != 0 {
        sent = wrapped(format, &sent);
    }
    let sent = Bytes::from(sent);
    let compression = Compression::ALL.get(usize::from(choice & !WRAP)).copied();
    let max_message_bytes = MAX_CONTENT;
    let rules =
        ProduceRules { compression, max_message_bytes, accepts: Accepts::AnyFormat, ..LENIENT };

    let verdict = validate_up_to(sent.clone(), &rules, MAX_CONTENT);
    if let Some(quick) = validate_within(&sent, &rules, &mut { Budget::REACTOR }) {
        assert_eq!(quick, verdict);
    }
    batches(&sent)
        .flatten()
        .filter(|it| it.header().legacy_format().is_some())
        .for_each(check_stored);
    let valid = verdict.ok()?;
    assert_eq!(&validate_up_to(valid.to_vec().into(), &LENIENT, usize::MAX).unwrap(), &valid);
    if valid.header().compression() != Compression::Zstd {
        check_round_trip(&valid);
    }
    Some(())
}

/// A stored message that can be read can be compacted, and no other can.
fn check_stored(batch: Batch<'_>) {
    let records = read(batch.records());
    let retained = batch.retain(None, |record| record.offset.0 % 2 == 0);
    assert_eq!(retained.is_ok(), records.is_some());
    if let Ok(exact) = batch.exact_header(Offset(0)) {
        assert_eq!(exact.last_offset(), batch.header().last_offset());
    }
    let _ = DownConverter::new(LegacyFormat::V0).convert(batch.as_bytes(), Offset(1), 100);
    if let (Ok(Retained::Rewrapped(_, wrapper)), Some(mut expected)) = (retained, records) {
        expected.retain(|record| record.offset.0 % 2 == 0);
        assert!(read_all(&wrapper).iter().map(contents).eq(expected.iter().map(contents)));
    }
}

/// An old consumer gets the records that were stored.
fn check_round_trip(valid: &ValidBatch) {
    let stored = read(valid.records()).unwrap();
    for format in LegacyFormat::ALL {
        let converted = DownConverter::new(format).convert(&valid.to_vec(), Offset(0), usize::MAX);
        let fetched = read_all(&converted.unwrap().messages);
        assert!(fetched.iter().map(contents).eq(stored.iter().map(contents)));
        let timestamp =
            |it: &Owned| if format == LegacyFormat::V0 { Timestamp::NONE } else { it.timestamp };
        assert!(fetched.iter().map(|it| it.timestamp).eq(stored.iter().map(timestamp)));
    }
}

fn contents(record: &Owned) -> (Offset, &[Option<Vec<u8>>]) {
    (record.offset, &record.fields)
}

fn read_all(messages: &[u8]) -> Vec<Owned> {
    let checked = batches(messages).map(Result::unwrap).inspect(|it| it.check_crc().unwrap());
    checked.flat_map(|batch| read(batch.records()).unwrap()).collect()
}

/// A snappy wrapper whose block is one literal, so that the fuzzer need not get a codec right.
fn wrapped(format: LegacyFormat, messages: &[u8]) -> Vec<u8> {
    let length = messages.len() as u32;
    let mut block = Vec::from([0, 7, 14].map(|shift| (length >> shift) as u8 | 0x80));
    block.put_u8((length >> 21) as u8);
    block.put_u8(63 << 2);
    block.put_u32_le(length - 1);
    block.put_slice(messages);

    let last = batches(messages).flatten().last().map_or(0, |it| it.header().last_offset().0);
    let timestamp: &[u8] = if format == LegacyFormat::V0 { &[] } else { &[0; 8] };
    let mut wrapper = last.to_be_bytes().to_vec();
    wrapper.put_u32((14 + timestamp.len() + block.len()) as u32);
    wrapper.put_slice(&[0, 0, 0, 0, format as u8, Compression::Snappy as u8]);
    wrapper.put_slice(timestamp);
    wrapper.put_i32(-1);
    wrapper.put_u32(block.len() as u32);
    wrapper.put_slice(&block);
    repair_checksums(&mut wrapper);
    wrapper
}

/// Messages in each format and codec: as they are, converted to the next codec, and wrapped here.
pub fn seeds() -> Vec<Vec<u8>> {
    let entries =
        [(0, "key", None), (1, "", Some("again and again and again")), (2, "k", Some(""))];
    let mut seeds = Vec::new();
    for (format, compression) in legacy_kinds() {
        let messages = legacy(format, compression, &entries);
        let wrap = (compression == Compression::None).then_some(u8::MAX);
        let choices = [!WRAP, compression as u8 + 1].into_iter().chain(wrap);
        seeds.extend(choices.map(|choice| [&[choice][..], &messages].concat()));
    }
    seeds
}
