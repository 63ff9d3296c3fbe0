use std::collections::BTreeMap;

use klamm_protocol::records::TxnOutcome::Abort;
use klamm_protocol::records::testing::{NOW, batch_at, idempotent, marker, transactional};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

use super::rig::*;
use crate::storage::names::INVENTORY;

fn files(rig: &Rig) -> BTreeMap<String, Vec<u8>> {
    let read = |name: String| (name.clone(), rig.read(&format!("/a/t-0/{name}")));
    rig.names("/a/t-0").into_iter().map(read).collect()
}

/// A cleanly stopped log with every kind of file, in segments at 0, 10 and 20.
fn stopped() -> Rig {
    let rig = Rig::with(|config| config.segment_bytes += 10);
    let mut log = rig.create(0);
    log.add(transactional(1, 0, 0, &["abcd"]));
    log.add(marker(1, 0, Abort));
    log.add(idempotent(2, 0, 0, &["abcd"]));
    for offset in 3..27 {
        log.begin_epoch(LeaderEpoch(offset / 8));
        log.add(batch_at(Timestamp(NOW.0 + i64::from(offset)), &["abcd"]));
    }
    rig.stop(log);
    assert_eq!(rig.offsets_of("log"), [0, 10, 20]);
    rig
}

#[test]
fn a_write_torn_at_any_byte_is_cut_off() {
    for kept in 0..BATCH {
        let mut rig = Rig::new();
        rig.create(0).fill(13);
        rig.edit(&file(10, "log"), |log| log.truncate((2 * BATCH + kept) as usize));
        let mut log = rig.start_one();
        assert_eq!(rig.read(&file(10, "log")).len() as u64, 2 * BATCH);
        log.fill(1);
        assert_eq!(log.offsets(), span(0..13));
    }
}

#[test]
fn an_unflushed_log_ends_before_its_first_bad_checksum() {
    let mut rig = Rig::new();
    rig.create(0).fill(25);
    rig.edit(&file(10, "log"), |log| log[4 * BATCH as usize - 2] ^= 1);
    assert_eq!(rig.start_one().offsets(), span(0..13));
    assert_eq!(rig.offsets_of("log"), [0, 10]);
}

#[test]
fn a_segment_that_lost_whole_batches_leaves_no_hole() {
    let mut rig = Rig::new();
    rig.create(0).fill(25);
    rig.edit(&file(0, "log"), |log| log.truncate(7 * BATCH as usize));
    assert_eq!(rig.start_one().offsets(), span(0..7));
}

#[test]
fn a_log_knows_that_it_has_lost_committed_records() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    log.fill(8);
    log.commit();
    rig.save(log.checkpoint()).unwrap();
    rig.edit(&file(0, "log"), |log| log.truncate(5 * BATCH as usize));

    let mut log = rig.start_one();
    assert_eq!((log.high_watermark(), log.known_committed()), (Offset(5), Offset(8)));

    log.truncate_to(Offset(3)).unwrap();
    assert_eq!(log.known_committed(), Offset(3));
}

#[test]
fn damage_to_flushed_records_makes_a_damaged_log_and_changes_nothing() {
    let cut_inside: fn(&mut Vec<u8>) = |log| log.truncate(log.len() - 1);
    let cut_between: fn(&mut Vec<u8>) = |log| log.truncate(log.len() - BATCH as usize);
    for (base, damage) in [(10, cut_inside), (20, cut_inside), (20, cut_between)] {
        let mut rig = stopped();
        rig.edit(&file(base, "log"), damage);
        let before = rig.read(&file(base, "log"));
        let message = rig.start_error();
        assert!(
            message.contains(&file(base, "log")) && message.contains("near offset"),
            "{message}"
        );
        assert_eq!((rig.read(&file(base, "log")), rig.offsets_of("log").len()), (before, 3));
    }
}

#[test]
fn any_file_beside_the_segments_is_rebuilt_as_it_was() {
    let remove: fn(&Rig, &str) = |rig, path| rig.remove(path);
    let tear: fn(&Rig, &str) = |rig, path| rig.edit(path, |bytes| _ = bytes.pop());
    let zero: fn(&Rig, &str) = |rig, path| rig.edit(path, |bytes| bytes.fill(0));
    let garble: fn(&Rig, &str) = |rig, path| rig.edit(path, |bytes| bytes.fill(0x5a));
    let indexes =
        [0, 20].into_iter().flat_map(|base| [file(base, "index"), file(base, "timeindex")]);
    let others =
        [file(0, "txnindex"), file(27, "snapshot"), "/a/t-0/leader-epoch-checkpoint".into()];
    for path in indexes.chain(others) {
        for (number, damage) in [remove, tear, zero, garble].iter().enumerate() {
            let mut rig = stopped();
            let before = files(&rig);
            damage(&rig, &path);
            let log = rig.start_one();
            rig.stop(log);
            assert_eq!(files(&rig), before, "{path}, damage {number}");
        }
    }
}

#[test]
fn indexes_that_kafka_preallocated_before_it_was_killed_are_trimmed() {
    let mut rig = stopped();
    let before = files(&rig);
    rig.remove("/a/.kafka_cleanshutdown");
    rig.edit(&file(20, "index"), |index| index.resize(8000, 0));
    rig.edit(&file(20, "timeindex"), |index| index.resize(12_000, 0));
    let log = rig.start_one();
    assert_eq!(log.search_max_timestamp().run().unwrap().unwrap().offset, Offset(26));
    rig.stop(log);
    assert_eq!(files(&rig), before);
}

#[test]
fn a_segment_that_kafka_preallocated_before_it_was_killed_is_trimmed() {
    let mut rig = stopped();
    let before = rig.read(&file(20, "log"));
    rig.remove("/a/.kafka_cleanshutdown");
    rig.edit(&file(20, "log"), |log| log.resize(8000, 0));
    assert_eq!(rig.start_one().end_offset(), Offset(27));
    assert_eq!(rig.read(&file(20, "log")), before);
}

#[test]
fn leftover_files_are_removed_and_foreign_ones_are_kept() {
    let mut rig = stopped();
    rig.write("/a/t-0/notes.txt", "mine");
    let before = files(&rig);
    for extension in ["log.deleted", "log.cleaned", "index.swap", "index.tmp", "index", "snapshot"]
    {
        rig.write(&file(5, extension), "junk");
    }
    rig.start_one();
    assert_eq!(files(&rig), before);
}

#[test]
fn a_start_offset_beyond_the_surviving_records_is_kept() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    log.fill(8);
    log.commit();
    log.advance_start_offset(Offset(6));
    rig.save(log.checkpoint()).unwrap();
    rig.edit(&file(0, "log"), |log| log.truncate(BATCH as usize));
    let log = rig.start_one();
    assert_eq!([log.start_offset(), log.high_watermark(), log.end_offset()], [Offset(6); 3]);
}

#[test]
fn a_damaged_checkpoint_file_loses_no_record() {
    let mut rig = stopped();
    rig.write("/a/recovery-point-offset-checkpoint", "0\n1\nt 0");
    assert_eq!(rig.start_one().end_offset(), Offset(27));
}

#[test]
fn a_log_whose_id_was_torn_before_any_flush_is_set_aside() {
    let mut rig = Rig::new();
    rig.create(0).fill(1);
    rig.write("/a/t-0/partition.metadata", "");
    assert!(rig.start().unwrap().is_empty());
    assert!(rig.names("/a").iter().any(|name| name.ends_with("-stray")));
    let mut rig = stopped();
    rig.remove(&format!("/a/t-0/{INVENTORY}"));
    rig.write("/a/t-0/partition.metadata", "");
    let log = rig.start_one();
    assert_eq!((log.topic_id(), log.end_offset()), (None, Offset(27)));
}

#[test]
fn a_log_without_an_id_adopts_one() {
    let mut rig = stopped();
    rig.remove(&format!("/a/t-0/{INVENTORY}"));
    rig.remove("/a/t-0/partition.metadata");
    let mut log = rig.start_one();
    assert_eq!(log.topic_id(), None);
    log.adopt_topic_id(topic_id(9)).unwrap();
    assert_eq!(rig.start_one().topic_id(), Some(topic_id(9)));
}
