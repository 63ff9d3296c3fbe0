//! What operations ask of the disk, counted in calls.

use klamm_protocol::{LeaderEpoch, Offset};

use super::rig::*;
use crate::storage::names::JOURNAL_FILES;
use crate::{FlushScope, Log};

fn calls(rig: &Rig, action: impl FnOnce()) -> u64 {
    let before = rig.disk.calls();
    action();
    rig.disk.calls() - before
}

fn large_segments() -> Rig {
    Rig::with(|config| config.segment_bytes = 1 << 20)
}

#[test]
fn an_append_is_one_write_and_a_flush_one_sync() {
    let rig = large_segments();
    let mut log = rig.create(0);
    log.fill(1);
    log.flush_now(FlushScope::Everything).unwrap();
    assert_eq!(calls(&rig, || log.fill(100)), 100);
    assert_eq!(calls(&rig, || log.flush_now(FlushScope::Everything).unwrap()), 1);
}

#[test]
fn a_read_near_the_tail_is_located_without_a_call_and_copied_with_one() {
    let rig = large_segments();
    let mut log = rig.create(0);
    log.fill(1000);
    let read = || {
        let pending = log.read(Offset(900), Offset(990), UNLIMITED).unwrap();
        let range = pending.try_cached().unwrap().unwrap();
        assert!(range.read_if_hot().is_some() && range.is_intact());
        assert_eq!((range.position(), range.len() as u64), (900 * BATCH, 90 * BATCH));
    };
    assert_eq!(calls(&rig, read), 1);
}

#[test]
fn a_cold_read_is_left_to_a_thread_that_may_wait() {
    let mut rig = large_segments();
    let mut log = rig.create(0);
    log.fill(1000);
    let read = |log: &Log| log.read(Offset(5), Offset(1000), UNLIMITED).unwrap();
    assert!(read(&log).try_cached().unwrap().unwrap().is_hot());
    rig.disk.set_cold(true);
    assert!(read(&log).try_cached().is_none());
    assert!(!read(&log).run().unwrap().is_hot());
    let log = rig.restart(log);
    let under_lock = || {
        assert!(read(&log).try_cached().is_none());
        log.search_max_timestamp();
    };
    assert_eq!(calls(&rig, under_lock), 0);
}

#[test]
fn creating_rolling_and_changing_leader_sync_nothing() {
    let rig = Rig::new();
    let syncs = rig.disk.syncs();
    let mut log = rig.create(0);
    log.fill(25);
    assert_eq!(calls(&rig, || log.begin_epoch(LeaderEpoch(1))), 0);
    assert_eq!(rig.disk.syncs(), syncs);
}

#[test]
fn few_files_are_open_and_none_once_idle() {
    let rig = Rig::new();
    let mut logs: Vec<Log> = (0..100).map(|partition| rig.create(partition)).collect();
    rig.tidy();
    (0..2).for_each(|_| logs.iter_mut().for_each(|log| log.fill(1)));
    let open_segments = || rig.disk.open_files() - JOURNAL_FILES.len();
    assert_eq!(open_segments(), 8);
    rig.dirs.set_max_open_files(3);
    assert_eq!(open_segments(), 3);
    assert_eq!(calls(&rig, || (0..2).for_each(|_| rig.tidy())), 0);
    assert_eq!(open_segments(), 0);
    assert!(logs.iter().all(|log| log.offsets() == [0, 1]));
}

#[test]
fn closing_busy_logs_syncs_once_for_all_and_closing_idle_ones_touches_nothing() {
    let mut rig = Rig::new();
    let mut logs: Vec<Log> = (0..50).map(|partition| rig.create(partition)).collect();
    logs[1..].iter_mut().for_each(|log| log.fill(5));
    let syncs = rig.disk.syncs();
    logs.iter_mut().for_each(|log| log.close().unwrap());
    rig.dirs.mark_clean_stop(None).unwrap();
    assert!(rig.disk.syncs() - syncs < 10);
    let mut logs = rig.start().unwrap();
    logs.iter_mut().for_each(|log| log.begin_epoch(LeaderEpoch(9)));
    assert_eq!(calls(&rig, || logs.iter_mut().for_each(|log| log.close().unwrap())), 0);
}

#[test]
fn start_up_takes_no_longer_for_more_flushed_records() {
    let start_up = |count: usize| {
        let mut rig = large_segments();
        let mut log = rig.create(0);
        for offset in 0..count {
            let time = klamm_protocol::Timestamp(1 + offset as i64);
            log.add(klamm_protocol::records::testing::batch_at(time, &["abcd"]));
        }
        rig.stop(log);
        let mut start = || {
            let before = rig.disk.calls();
            rig.start_one();
            rig.disk.calls() - before
        };
        (start(), start())
    };
    assert_eq!(start_up(14_000), start_up(5_000));
}
