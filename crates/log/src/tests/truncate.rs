use klamm_protocol::records::TxnOutcome::Abort;
use klamm_protocol::records::testing::{batch, batch_at, idempotent, marker, transactional};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

use super::rig::*;
use crate::{FlushScope, Log, LogError};

#[test]
fn truncation_removes_whole_batches_with_their_epochs() {
    let mut log = Rig::new().create(0);
    log.fill(12);
    log.begin_epoch(LeaderEpoch(1));
    log.add(batch(&["a", "b", "c"]));
    log.fill(20);
    log.commit();
    log.truncate_to(Offset(14)).unwrap();
    assert_eq!((log.offsets(), log.high_watermark()), (span(0..12), Offset(12)));
    assert_eq!(log.latest_epoch(), Some(LeaderEpoch(0)));
}

#[test]
fn truncation_at_the_end_forgets_an_epoch_without_records_and_touches_no_file() {
    let rig = Rig::new();
    let mut log = rig.create(0);
    log.fill(2);
    log.begin_epoch(LeaderEpoch(5));
    let calls = rig.disk.calls();
    log.truncate_to(Offset(2)).unwrap();
    assert_eq!((log.latest_epoch(), rig.disk.calls()), (Some(LeaderEpoch(0)), calls));
}

#[test]
fn truncation_rewinds_producers_and_reopens_a_transaction() {
    let mut log = Rig::new().create(0);
    log.add(transactional(1, 0, 0, &["a"]));
    log.fill(15);
    log.add(marker(1, 0, Abort));
    log.add(idempotent(2, 0, 0, &["b"]));
    log.truncate_to(Offset(16)).unwrap();
    log.fill(3);
    log.commit();
    assert_eq!(log.last_stable_offset(), Offset(0));
    assert_eq!(log.aborted_transactions().within(Offset(0)..Offset(19)), []);
    assert_eq!(log.add(idempotent(2, 0, 0, &["b"])), 19);
}

#[test]
fn readers_learn_of_a_truncation_under_them() {
    let mut log = Rig::new().create(0);
    log.fill(15);
    let read = |from, upto| log.read(Offset(from), Offset(upto), UNLIMITED).unwrap();
    let ranges = [read(0, 5), read(0, 6), read(10, 12)].map(|pending| pending.run().unwrap());
    let pending = read(3, 9);
    log.truncate_to(Offset(5)).unwrap();
    log.fill(10);
    assert_eq!(ranges.each_ref().map(|range| range.is_intact()), [true, false, false]);
    assert!(ranges[1].read().is_err());
    assert!(matches!(pending.run(), Err(LogError::Truncated)));
    log.truncate_to(Offset(4)).unwrap();
    assert!(!ranges[0].is_intact());
}

#[test]
fn a_checkpoint_or_flush_from_before_a_truncation_vouches_for_nothing() {
    let rig = Rig::new();
    let mut log = rig.create(0);
    log.fill(25);
    rig.settle(&mut log);
    log.fill(1);
    let (checkpoint, flush) = (log.checkpoint(), log.begin_flush(FlushScope::Everything).unwrap());
    log.truncate_to(Offset(5)).unwrap();
    log.fill(30);
    log.finish_flush(flush.run().unwrap());
    rig.save(checkpoint).unwrap();
    assert_eq!(log.recovery_point(), Offset(5));
    assert_eq!(rig.text("/a/recovery-point-offset-checkpoint"), "0\n1\nt 0 5\n");
    assert!(rig.offsets_of("snapshot").is_empty());
}

#[test]
fn an_index_entry_of_a_truncated_record_does_not_come_back() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    let add = |log: &mut Log, time| _ = log.add(batch_at(Timestamp(time), &["abcd"]));
    add(&mut log, 1);
    let mut log = rig.restart(log);
    (0..3).for_each(|_| add(&mut log, 2));
    log.close().unwrap();
    let mut log = rig.start_one();
    log.truncate_to(Offset(1)).unwrap();
    (0..10).for_each(|_| add(&mut log, 9));
    log.flush_now(FlushScope::Sealed).unwrap();
    assert_eq!(log.search_time(Timestamp(5)).run().unwrap().unwrap().offset, Offset(1));
    let index = log.segments()[0].times.encode().unwrap();
    assert_eq!(index, rig.read(&file(0, "timeindex")));
}

#[test]
fn a_restarted_log_remembers_nothing() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    log.add(transactional(1, 0, 0, &["a"]));
    log.fill(25);
    rig.settle(&mut log);
    log.restart_at(Offset(100)).unwrap();
    assert_eq!(rig.names("/a/t-0"), ["00000000000000000100.log", "partition.metadata"]);
    let log = rig.start_one();
    let offsets = [log.start_offset(), log.last_stable_offset(), log.end_offset()];
    assert_eq!((offsets, log.latest_epoch()), ([Offset(100); 3], None));
}
