use klamm_protocol::records::TxnOutcome::Commit;
use klamm_protocol::records::testing::{batch, marker};
use klamm_protocol::{BrokerId, Offset};

use super::rig::*;
use crate::{DirState, Log, LogError};

/// A disk of about a megabyte, with its ballast.
fn small_disk() -> (Rig, Log) {
    let rig = Rig::with(|config| config.segment_bytes = 1 << 16);
    rig.disk.set_free_space(Some(1 << 20));
    let log = rig.create(0);
    rig.dirs.check_space(log.dir()).unwrap();
    (rig, log)
}

fn fill_up(rig: &Rig, log: &mut Log) {
    let value = "v".repeat(1000);
    let refusal = std::iter::repeat_with(|| log.try_add(batch(&[&value]))).find_map(Result::err);
    assert!(matches!(refusal, Some(LogError::Full(_))), "{refusal:?}");
    assert!(matches!(rig.dirs.describe()[0].state, DirState::Full(_)));
}

#[test]
fn producers_are_refused_before_the_disk_is_full_and_resume_after_retention() {
    let (rig, mut log) = small_disk();
    fill_up(&rig, &mut log);
    log.add(marker(1, 0, Commit));
    log.commit();
    rig.settle(&mut log);

    log.advance_start_offset(log.end_offset() + -1);
    log.apply_retention(klamm_protocol::records::testing::NOW).unwrap().unwrap().run().unwrap();
    rig.dirs.check_space(log.dir()).unwrap();
    assert!(matches!(rig.dirs.describe()[0].state, DirState::Online(_)));
    log.fill(1);
}

#[test]
fn the_ballast_makes_room_when_another_program_takes_the_reserve() {
    let (mut rig, mut log) = small_disk();
    log.fill(3);
    rig.disk.set_free_space(Some(0));
    rig.dirs.check_space(log.dir()).unwrap();
    assert!(matches!(log.try_add(batch(&["a"])), Err(LogError::Full(_))));
    rig.settle(&mut log);

    rig.disk.set_free_space(Some(0));
    assert_eq!(rig.start_one().end_offset(), Offset(3));
}

#[test]
fn an_offline_directory_comes_back_with_its_logs_but_not_as_an_empty_one() {
    let rig = Rig::new();
    rig.dirs.adopt("cluster", BrokerId(1)).unwrap();
    let mut log = rig.create(0);
    log.fill(3);
    let dir = log.dir();
    rig.dirs.fail(dir, &LogError::Closed);
    assert!(!rig.dirs.release(dir));
    drop(log);
    assert!(rig.dirs.release(dir));

    let identity = rig.read("/a/meta.properties");
    rig.remove("/a/meta.properties");
    assert!(matches!(rig.reopen(dir), Err(LogError::NotAdopted(_))));
    rig.write("/a/meta.properties", identity);
    let reopened = rig.reopen(dir).unwrap();
    assert!(!rig.dirs.is_online(dir));
    assert_eq!(rig.dirs.bring_online(reopened).logs[0].offsets(), span(0..3));
    assert!(rig.dirs.is_online(dir));
}

#[test]
fn a_log_is_deleted_on_a_disk_without_a_free_byte_or_a_ballast() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    log.fill(25);
    rig.stop(log);
    let logs = rig.start().unwrap();
    rig.disk.set_free_space(Some(0));
    assert!(rig.delete_all(logs).unwrap_err().is_out_of_space());
    rig.delete_all(Vec::new()).unwrap();
    assert!(rig.names("/a").iter().all(|name| name.ends_with("checkpoint")));
}
