//! Logs that hold messages of formats 0 and 1, as Kafka wrote them.

use std::time::Duration;

use klamm_protocol::records::testing::{NOW, keyed, legacy, legacy_kinds, stored, values};
use klamm_protocol::records::{Compression, LegacyFormat, batches};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};
use proptest::prelude::*;
use proptest::sample::Index;

use super::compaction::{begin, compact, compacted, finish, seal};
use super::rig::*;
use super::seeded;
use crate::*;

const DAY: Duration = Duration::from_secs(86_400);
/// The end of [`mixed`].
const END: i64 = 27;

fn three(first: i64) -> [(i64, &'static str, Option<&'static str>); 3] {
    [(first, "a", Some("1")), (first + 1, "b", Some("2")), (first + 2, "a", Some("3"))]
}

/// Three records in each format and codec, with a batch of format 2 among them.
fn mixed() -> Vec<Vec<u8>> {
    let mut kinds: Vec<_> = legacy_kinds().map(Some).collect();
    kinds.insert(5, None);
    let write = |(kind, first): (Option<_>, i64)| match kind {
        Some((format, compression)) => legacy(format, compression, &three(first)),
        None => stored(keyed(&three(first).map(|(_, key, value)| (key, value))), first, 1),
    };
    kinds.into_iter().zip((0..).step_by(3)).map(write).collect()
}

fn copy(log: &mut Log, bytes: &[u8]) {
    log.append_as_follower(bytes, LeaderEpoch(9), NOW).unwrap();
    log.commit();
}

fn holding(rig: &Rig, bytes: &[u8]) -> Log {
    let mut log = rig.create(0);
    copy(&mut log, bytes);
    log
}

fn first_read(log: &Log, offset: i64) -> Result<Vec<i64>, LogError> {
    let limit = ReadLimit { max_bytes: 1, at_least_one_batch: true };
    let bytes = log.read(Offset(offset), log.end_offset(), limit)?.run()?.read_verified()?;
    Ok(values(&bytes).into_iter().map(|(offset, _)| offset).collect())
}

#[track_caller]
fn assert_whole(log: &Log) {
    assert_eq!(log.bytes(), mixed().concat());
    (0..END).for_each(|offset| assert!(first_read(log, offset).unwrap().contains(&offset)));
}

#[test]
fn they_are_copied_indexed_and_loaded_as_they_are() {
    let mut rig = Rig::new();
    assert_whole(&holding(&rig, &mixed().concat()));
    assert!(rig.offsets_of("log").len() > 1);
    let recovered = rig.start_one();
    assert_whole(&recovered);
    assert_whole(&rig.restart(recovered));
}

#[test]
fn a_torn_message_is_cut_off() {
    let whole = mixed().concat();
    for cut in 1..mixed().last().unwrap().len() {
        let mut rig = Rig::new();
        rig.create(0);
        rig.write(&file(0, "log"), &whole[..whole.len() - cut]);
        assert_eq!(rig.start_one().offsets(), span(0..END - 3));
    }
}

#[test]
fn an_index_may_name_a_wrapper_by_its_first_offset() {
    let mut rig = Rig::new();
    let wrappers =
        [0, 3, 6].map(|first| legacy(LegacyFormat::V0, Compression::Gzip, &three(first)));
    let mut log = holding(&rig, &wrappers.concat());
    seal(&mut log);
    rig.stop(log);
    let index = [3, wrappers[0].len() as u32].map(u32::to_be_bytes).concat();
    rig.write(&file(0, "index"), &index);
    rig.remove(&format!("/a/t-0/{}", storage::names::INVENTORY));

    let log = rig.start_one();

    assert_eq!(first_read(&log, 4).unwrap(), [3, 4, 5]);
    assert_eq!(rig.read(&file(0, "index")), index);
}

#[test]
fn a_search_by_time_looks_into_wrappers_and_passes_over_format_0() {
    let log = holding(&Rig::new(), &mixed().concat());
    let found = |time| log.search_time(Timestamp(time)).run().unwrap().map(|found| found.offset.0);
    assert_eq!(found(0), Some(12));
    assert_eq!(found(NOW.0 + 22), Some(22));
    assert_eq!(found(NOW.0 + END), None);
    assert_eq!(log.search_max_timestamp().run().unwrap().unwrap().offset, Offset(END - 1));
}

#[test]
fn a_truncation_removes_a_whole_wrapper() {
    let mut log = holding(&Rig::new(), &mixed().concat());
    log.truncate_to(Offset(7)).unwrap();
    assert_eq!(log.offsets(), span(0..6));
    copy(&mut log, &mixed()[2..].concat());
    assert_whole(&log);
}

#[test]
fn messages_without_timestamps_expire_by_the_time_of_their_segment() {
    let rig = Rig::with(|config| config.retention = Some(DAY));
    let mut log = holding(&rig, &mixed()[..4].concat());
    seal(&mut log);
    let _ = log.apply_retention(NOW + DAY).unwrap();
    assert_eq!(log.start_offset(), Offset(0));
    let _ = log.apply_retention(NOW + 2 * DAY).unwrap();
    assert_eq!(log.start_offset(), Offset(12));
}

#[test]
fn compaction_keeps_the_latest_of_each_key_in_its_format() {
    for (format, compression) in legacy_kinds() {
        let mut rig = compacted(|_| {});
        let mut log = holding(&rig, &legacy(format, compression, &three(0)));
        copy(&mut log, &legacy(format, compression, &[(3, "c", Some("4")), (4, "a", Some("5"))]));
        seal(&mut log);
        compact(&mut log, NOW);

        let log = rig.restart(log);
        assert_eq!(values(&log.bytes()), [(1, "2".into()), (3, "4".into()), (4, "5".into())]);
        assert!(
            batches(&log.bytes()).all(|it| it.unwrap().header().legacy_format() == Some(format))
        );
    }
}

#[test]
fn a_pass_that_ends_inside_a_wrapper_cleans_its_start() {
    let rig = compacted(|_| {});
    let keys: Vec<String> = (0..40).map(|number: i64| (number / 2).to_string()).collect();
    let entries: Vec<_> =
        (0..).zip(&keys).map(|(offset, key)| (offset, &**key, Some("v"))).collect();
    let mut log = holding(&rig, &legacy(LegacyFormat::V1, Compression::Gzip, &entries));
    seal(&mut log);
    while log.compaction_urgency(NOW).is_some() {
        let job = begin(&mut log, NOW, 200);
        finish(&mut log, job);
    }
    assert!(log.offsets().into_iter().eq((1..40).step_by(2)));
}

#[test]
fn a_tombstone_stays_for_the_delete_retention_and_while_it_ends_the_log() {
    for (format, compression) in legacy_kinds() {
        let rig = compacted(|config| config.delete_retention = DAY);
        let entries = [(0, "a", Some("1")), (1, "a", None), (2, "b", Some("2")), (3, "b", None)];
        let mut log = holding(&rig, &legacy(format, compression, &entries));
        seal(&mut log);
        compact(&mut log, NOW);
        assert_eq!(log.offsets(), [1, 3]);
        assert_eq!(log.compaction_urgency(NOW + DAY / 2), None);

        compact(&mut log, NOW + DAY);
        assert_eq!(log.offsets(), [3]);
        assert_eq!(log.compaction_urgency(NOW + 9 * DAY), None);

        log.add(keyed(&[("c", Some("3"))]));
        seal(&mut log);
        compact(&mut log, NOW + DAY);
        assert_eq!(log.offsets(), [4]);
    }
}

#[test]
fn segment_starts_end_with_the_logs_end() {
    let mut log = Rig::new().create(0);
    log.fill(25);
    log.commit();
    log.advance_start_offset(Offset(3));
    assert_eq!(log.segment_starts().all(), [3, 10, 20, 25].map(Offset));
    assert_eq!(log.segment_starts().written_by(Timestamp(1), NOW), [3, 10, 20].map(Offset));
}

/// [`mixed`], after a clean stop and one flipped bit that a checksum covers or that is in a length.
/// Also gives the offsets of the message that has that bit.
fn damaged(message: Index, bit: Index) -> (Rig, Vec<i64>) {
    let rig = Rig::new();
    rig.stop(holding(&rig, &mixed().concat()));
    let mut places = Vec::new();
    for base in rig.offsets_of("log") {
        let mut position = 0;
        for batch in batches(&rig.read(&file(base, "log"))).map(Result::unwrap) {
            let bytes = position + 8..position + batch.as_bytes().len();
            position = bytes.end;
            if batch.header().legacy_format().is_some() {
                places.push((base, bytes, values(batch.as_bytes())));
            }
        }
    }
    let (base, place, held) = message.get(&places);
    let bit = bit.index(place.len() * 8);
    rig.edit(&file(*base, "log"), |bytes| bytes[place.start + bit / 8] ^= 1 << (bit % 8));
    (rig, held.iter().map(|(offset, _)| *offset).collect())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_repair_loses_only_the_damaged_message(message: Index, bit: Index) {
        let (mut rig, harmed) = damaged(message, bit);
        rig.open_again().unwrap();
        let mut lost = Vec::new();
        let note = |it: Finding| lost.extend(it.lost.iter().flat_map(|it| it.start.0..it.end.0));
        repair(&rig.dirs, RepairMode::Execute, |_| true, note).unwrap();

        prop_assert!(!lost.is_empty() && lost.iter().all(|it| harmed.contains(it)), "{lost:?}");
        let kept = (0..END).filter(|offset| !lost.contains(offset));
        prop_assert!(rig.start_one().offsets().into_iter().eq(kept));
    }

    #[test]
    fn damage_is_found_and_healed_from_another_replica(message: Index, bit: Index) {
        let other = holding(&Rig::new(), &mixed().concat());
        let (mut rig, harmed) = damaged(message, bit);
        let log = match rig.start_stored().unwrap().remove(0) {
            StoredLog::Damaged(log) => log,
            StoredLog::Whole(log) => {
                let cause = first_read(&log, harmed[0]).unwrap_err();
                DamagedLog::from_log(*log, cause).unwrap().into()
            }
        };

        let mut rewrite = log.begin_rewrite().unwrap().unwrap();
        while let Some(missing) = { rewrite.missing().next() } {
            let read = other.read(missing.start, Offset(END), UNLIMITED).unwrap();
            let fetched = read.run().unwrap().read().unwrap();
            prop_assert_eq!(rewrite.fill(&fetched, Offset(END), Gaps::Refused).unwrap(), Filled::Some);
        }
        rewrite.finish(false).unwrap();

        assert_whole(&log.reload(rig.config.clone(), NOW).unwrap().unwrap());
    }
}
