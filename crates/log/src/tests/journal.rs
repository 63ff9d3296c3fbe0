//! What a power cut leaves of appends that only the journal has synced.

use fastrand::Rng;
use klamm_protocol::records::testing::{NOW, batch};
use klamm_protocol::{Incarnation, Offset, SyncedRun};

use super::rig::*;
use crate::Removal;
use crate::storage::names::{JOURNAL_DIR, JOURNAL_FILES};
use crate::{Disk, FlushScope, Log, MoveStep, SyncNeed};

const BY_JOURNAL: SyncNeed = SyncNeed { journal: true, flush: false };
const BY_FLUSH: SyncNeed = SyncNeed { journal: false, flush: true };

/// Appends one batch at a time, each with the sync of the journal that it needs.
fn fill_synced(rig: &Rig, log: &mut Log, count: usize) {
    for _ in 0..count {
        log.fill(1);
        assert_eq!(log.take_sync_need(NOW), BY_JOURNAL);
        if let Some(recycle) = rig.dirs.sync_journal(log.dir()).unwrap() {
            recycle.run().unwrap();
        }
    }
}

/// Prepares a disk, and gives `check` what each of many different power cuts leaves of it.
fn after_power_cuts(prepare: impl Fn() -> Rig, check: impl Fn(&Rig, Vec<Log>)) {
    for seed in 0..40 {
        let mut rig = prepare();
        rig.disk.crash(&mut Rng::with_seed(seed));
        let logs = rig.start_again().unwrap();
        check(&rig, logs);
    }
}

fn journal_file(index: usize) -> String {
    format!("/a/{JOURNAL_DIR}/{}", JOURNAL_FILES[index])
}

#[test]
fn one_sync_keeps_the_appends_of_many_new_logs() {
    let prepare = || {
        let rig = Rig::new();
        let mut logs: Vec<Log> = (0..50).map(|partition| rig.create(partition)).collect();
        let syncs = rig.disk.syncs();
        logs.iter_mut().skip(1).for_each(|log| log.fill(1));
        drop(rig.dirs.sync_journal(logs[0].dir()).unwrap());
        assert_eq!(rig.disk.syncs(), syncs + 1);
        rig
    };
    after_power_cuts(prepare, |rig, logs| {
        assert_eq!(logs.iter().map(|log| log.offsets().len()).sum::<usize>(), 49);
        assert_eq!(logs.len(), 50);
        assert!(rig.names("/a").iter().all(|name| !name.ends_with("-stray")));
    });
}

#[test]
fn appends_outlast_the_recycling_of_the_files_that_held_them() {
    let prepare = || {
        let rig = Rig::new();
        fill_synced(&rig, &mut rig.create(0), 45);
        assert!((0..2).all(|index| rig.read(&journal_file(index)).len() < 1200));
        rig
    };
    after_power_cuts(prepare, |_, logs| assert_eq!(logs[0].offsets(), span(0..45)));
}

#[test]
fn a_replay_restores_a_new_log_whose_start_offset_is_inside_a_batch() {
    let prepare = || {
        let rig = Rig::new();
        let mut log = rig.create(0);
        log.add(batch(&["a", "b", "c"]));
        fill_synced(&rig, &mut log, 1);
        log.commit();
        log.advance_start_offset(Offset(1));
        rig.save(log.checkpoint()).unwrap();
        rig
    };
    after_power_cuts(prepare, |_, logs| {
        assert_eq!((logs[0].start_offset(), logs[0].high_watermark()), (Offset(1), Offset(4)));
        assert_eq!(logs[0].offsets(), span(0..4));
    });
}

#[test]
fn a_replay_brings_back_no_truncated_batch() {
    let prepare = || {
        let rig = Rig::new();
        let mut log = rig.create(0);
        fill_synced(&rig, &mut log, 5);
        log.truncate_to(Offset(2)).unwrap();
        rig
    };
    after_power_cuts(prepare, |_, logs| assert_eq!(logs[0].offsets(), [0, 1]));
}

#[test]
fn a_replay_brings_back_no_deleted_log() {
    let prepare = || {
        let rig = Rig::new();
        let mut log = rig.create(0);
        fill_synced(&rig, &mut log, 5);
        rig.dirs.remove_one(log, Removal::Delete).unwrap();
        rig
    };
    after_power_cuts(prepare, |_, logs| assert!(logs.is_empty()));
}

#[test]
fn a_replay_brings_back_no_log_that_has_moved_away() {
    let prepare = || {
        let rig = Rig::in_dirs(&["/a", "/b"], |_| {});
        let mut log = rig.create(0);
        fill_synced(&rig, &mut log, 3);
        let mut job = rig.dirs.begin_move(&mut log, rig.dirs.find("/b".as_ref()).unwrap());
        while log.advance_move(&mut job) == MoveStep::Copy {
            job.run().unwrap();
        }
        log.finish_move(job).unwrap().run().unwrap();
        fill_synced(&rig, &mut log, 2);
        rig
    };
    after_power_cuts(prepare, |_, logs| {
        assert_eq!(logs.iter().map(LogExt::offsets).collect::<Vec<_>>(), [span(0..5)]);
    });
}

#[test]
fn a_journal_of_which_kafka_has_removed_a_file_is_not_replayed() {
    for index in 0..2 {
        let mut rig = Rig::new();
        let mut log = rig.create(0);
        rig.dirs.begin_run(Incarnation(7));
        fill_synced(&rig, &mut log, 5);
        rig.edit(&file(0, "log"), |bytes| bytes.truncate(2 * BATCH as usize));
        rig.remove(&journal_file(index));
        assert_eq!(rig.start_one().offsets(), [0, 1]);
        assert_eq!(rig.dirs.last_synced_run(), None);
    }
}

#[test]
fn a_clean_stop_leaves_no_journal() {
    let rig = Rig::new();
    let mut log = rig.create(0);
    fill_synced(&rig, &mut log, 5);
    let has_journal = || rig.disk.list(format!("/a/{JOURNAL_DIR}").as_ref()).is_ok();
    assert!(has_journal());
    log.close().unwrap();
    rig.dirs.mark_clean_stop(None).unwrap();
    assert!(!has_journal());
}

#[test]
fn records_that_a_killed_process_left_in_the_page_cache_are_synced_at_start_up() {
    let prepare = || {
        let mut rig = Rig::new();
        rig.create(0).fill(2);
        rig.start_one();
        rig
    };
    after_power_cuts(prepare, |_, logs| assert_eq!(logs[0].offsets(), [0, 1]));
}

#[test]
fn only_a_few_logs_at_once_flush_their_own_files_for_large_appends() {
    let rig = Rig::new();
    let mut logs: Vec<Log> = (0..20).map(|partition| rig.create(partition)).collect();
    let add_large = |log: &mut Log| {
        log.add(batch(&[&"x".repeat(300)]));
        log.take_sync_need(NOW)
    };
    let needs: Vec<SyncNeed> = logs.iter_mut().map(add_large).collect();
    assert_eq!(needs, [[BY_FLUSH; 8].as_slice(), &[BY_JOURNAL; 12]].concat());

    logs[0].flush_now(FlushScope::Everything).unwrap();
    assert_eq!(add_large(&mut logs[19]), BY_FLUSH);
}

#[test]
fn the_journal_takes_batches_again_after_a_recycling_that_was_too_slow() {
    let rig = Rig::new();
    let (mut log, mut slow) = (rig.create(0), None);
    loop {
        log.fill(1);
        if log.take_sync_need(NOW) == BY_FLUSH {
            break;
        }
        slow = slow.or(rig.dirs.sync_journal(log.dir()).unwrap());
    }
    slow.unwrap().run().unwrap();
    fill_synced(&rig, &mut log, 3);
}

#[test]
fn damage_to_committed_records_that_have_left_the_journal_is_not_taken_for_a_torn_write() {
    let mut rig = Rig::with(|config| config.segment_bytes = 1 << 20);
    let mut log = rig.create(0);
    rig.dirs.begin_run(Incarnation(7));
    fill_synced(&rig, &mut log, 40);
    log.commit();
    rig.save(log.checkpoint()).unwrap();
    rig.edit(&file(0, "log"), |bytes| bytes.truncate(3 * BATCH as usize + 20));
    assert!(rig.start_error().contains(&file(0, "log")));
}

#[test]
fn a_failed_sync_is_never_followed_by_one_that_succeeds() {
    let rig = Rig::new();
    let mut log = rig.create(0);
    log.fill(1);
    rig.disk.set_broken(&["/a".into()]);
    assert!(rig.dirs.sync_journal(log.dir()).is_err());
    rig.disk.set_broken(&[]);
    assert!(rig.dirs.sync_journal(log.dir()).is_err());
    assert!(!rig.dirs.is_online(log.dir()));
}

#[test]
fn a_crashed_run_vouches_for_all_logs_but_those_that_used_the_page_cache() {
    let mut rig = Rig::new();
    let (mut synced, mut cached) = (rig.create(0), rig.create(1));
    let mut config = (*rig.config).clone();
    config.flush_messages = 1000;
    cached.set_config(config.into());
    rig.dirs.begin_run(Incarnation(7));
    cached.fill(1);
    assert_eq!(cached.take_sync_need(NOW), BY_JOURNAL);
    cached.fill(1);
    assert_eq!(cached.take_sync_need(NOW), SyncNeed::default());
    // Enough to recycle the file that first said so.
    fill_synced(&rig, &mut synced, 30);

    let expected = SyncedRun { incarnation: Incarnation(7), incomplete: [(topic_id(1), 1)].into() };
    for seed in 0..2 {
        rig.disk.crash(&mut Rng::with_seed(seed));
        rig.start_again().unwrap();
        assert_eq!(rig.dirs.last_synced_run().as_ref(), Some(&expected));
    }
}

#[test]
fn a_crashed_run_vouches_for_nothing_once_one_of_its_directories_is_emptied() {
    let mut rig = Rig::in_dirs(&["/a", "/b"], |_| {});
    rig.dirs.begin_run(Incarnation(7));
    rig.dirs.describe().iter().for_each(|dir| drop(rig.dirs.sync_journal(dir.id).unwrap()));
    rig.start().unwrap();
    assert!(rig.dirs.last_synced_run().is_some());

    rig.disk.remove_dir("/b".as_ref()).unwrap();
    rig.start().unwrap();
    assert_eq!(rig.dirs.last_synced_run(), None);
}

#[test]
fn a_journal_of_a_later_version_stops_start_up() {
    let mut rig = Rig::new();
    fill_synced(&rig, &mut rig.create(0), 1);
    rig.edit(&journal_file(0), |bytes| {
        bytes[7] = 2;
        let crc = klamm_protocol::crc32c(&[&bytes[..24]]);
        bytes[24..28].copy_from_slice(&crc.to_be_bytes());
    });
    let error = rig.start_error();
    assert!(error.contains(JOURNAL_FILES[0]) && error.contains("version is 2"), "{error}");
}
