use std::path::Path;

use fastrand::Rng;
use klamm_protocol::records::TxnOutcome::Abort;
use klamm_protocol::records::testing::{NOW, batch, idempotent, marker, transactional, values};
use klamm_protocol::{Offset, TopicPartition};

use super::rig::*;
use crate::error::Result;
use crate::{DirId, FlushScope, Log, LogDirs, Move, MoveStep};

/// A log in `/a` from offset 3 to 25, with a producer and an aborted transaction, and `/b`.
fn about_to_move() -> (Rig, Log, DirId) {
    let rig = Rig::in_dirs(&["/a", "/b"], |config| config.retention_bytes = Some(15 * BATCH));
    let mut log = rig.create(0);
    log.add(idempotent(1, 0, 0, &["a"]));
    log.fill(20);
    log.add(transactional(2, 0, 0, &["b"]));
    log.add(marker(2, 0, Abort));
    log.fill(2);
    log.commit();
    log.advance_start_offset(Offset(3));
    rig.settle(&mut log);
    let to = rig.dirs.find(Path::new("/b")).unwrap();
    (rig, log, to)
}

fn complete(log: &mut Log, mut job: Move) -> Result<()> {
    while log.advance_move(&mut job) == MoveStep::Copy {
        job.run()?;
    }
    log.finish_move(job)?.run()
}

fn folders(rig: &Rig, dir: &str) -> Vec<String> {
    rig.names(dir).into_iter().filter(|name| name.starts_with("t-0")).collect()
}

fn check(log: &mut Log, start: i64, end: i64) {
    assert_eq!(log.offsets(), (start..end).filter(|offset| *offset != 22).collect::<Vec<_>>());
    assert_eq!(log.add(idempotent(1, 0, 0, &["a"])), 0);
    assert_eq!(log.aborted_transactions().within(Offset(start)..Offset(end)).len(), 1);
    assert_eq!(log.topic_id(), Some(topic_id(1)));
}

#[test]
fn a_log_moves_while_it_is_written_read_and_trimmed() {
    let (mut rig, mut log, to) = about_to_move();
    let mut job = rig.dirs.begin_move(&mut log, to);
    for _ in 0..5 {
        assert_eq!(log.advance_move(&mut job), MoveStep::Copy);
        job.run().unwrap();
        log.fill(1);
    }
    assert!(folders(&rig, "/b")[0].ends_with("-future") && job.size() > 0);
    log.flush_now(FlushScope::Sealed).unwrap();
    log.apply_retention(NOW).unwrap().unwrap().run().unwrap();
    let (start, pending) =
        (log.start_offset().0, log.read(Offset(24), Offset(26), UNLIMITED).unwrap());
    complete(&mut log, job).unwrap();

    assert_eq!((log.dir(), folders(&rig, "/a").len(), folders(&rig, "/b").len()), (to, 0, 1));
    assert!(!rig.names("/b/t-0").contains(&"00000000000000000000.log".to_owned()));
    assert_eq!(values(&pending.run().unwrap().read().unwrap()).len(), 2);
    log.fill(10);
    check(&mut log, start, 40);
    check(&mut rig.restart(log), start, 40);
    assert_eq!(rig.text("/a/recovery-point-offset-checkpoint"), "0\n0\n");
}

#[test]
fn a_crash_at_any_step_leaves_the_log_whole_in_one_directory() {
    let (mut stayed, mut moved) = (0, 0);
    for (changes, seed) in (0..80).flat_map(|changes| (0..4).map(move |seed| (changes, seed))) {
        let (mut rig, mut log, to) = about_to_move();
        let job = rig.dirs.begin_move(&mut log, to);
        rig.disk.fail_after(changes);
        let is_done = complete(&mut log, job).is_ok();
        rig.disk.crash(&mut Rng::with_seed(changes * 4 + seed));
        let mut log = rig.start_one();
        check(&mut log, 3, 25);
        assert_eq!([folders(&rig, "/a"), folders(&rig, "/b")].concat(), ["t-0"]);
        assert!(!is_done || log.dir() == to);
        *if log.dir() == to { &mut moved } else { &mut stayed } += 1;
    }
    assert!(stayed > 0 && moved > 0);
}

#[test]
fn an_interrupted_move_is_reported_at_the_next_start() {
    let (mut rig, mut log, to) = about_to_move();
    rig.dirs.begin_move(&mut log, to).run().unwrap();
    rig.restart(log);
    assert_eq!(rig.dirs.take_interrupted_moves(), [(TopicPartition::new("t", 0), to)]);
}

#[test]
fn a_truncation_voids_the_copy() {
    let (rig, mut log, to) = about_to_move();
    let mut job = rig.dirs.begin_move(&mut log, to);
    job.run().unwrap();
    log.truncate_to(Offset(5)).unwrap();
    assert_eq!(log.advance_move(&mut job), MoveStep::Abandon);
    job.abandon();
    assert!(folders(&rig, "/b").is_empty());
}

#[test]
fn a_failed_destination_goes_offline_and_the_log_stays() {
    let (rig, mut log, to) = about_to_move();
    let job = rig.dirs.begin_move(&mut log, to);
    rig.disk.set_broken(&["/b".into()]);
    assert!(complete(&mut log, job).is_err());
    assert!(!rig.dirs.is_online(to));
    assert_eq!(log.add(batch(&["more"])), 25);
}

#[test]
fn a_move_waits_for_a_compaction_to_end_and_keeps_the_next_from_beginning() {
    let (rig, mut log, to) = about_to_move();
    let mut config = (*rig.config).clone();
    config.cleanup_policy.compact = true;
    log.set_config(config.into());
    let mut compaction = log.begin_compaction(NOW, 1000, &mut Rng::with_seed(0)).unwrap();
    let mut job = rig.dirs.begin_move(&mut log, to);
    while log.advance_compaction(&mut compaction) {
        assert_eq!(log.advance_move(&mut job), MoveStep::Wait);
        compaction.run().unwrap();
    }
    drop(compaction);
    assert_eq!(log.compaction_urgency(NOW), None);
    complete(&mut log, job).unwrap();
    check(&mut log, 3, 25);
    assert!(log.compaction_urgency(NOW).is_some());
}

#[test]
fn a_partition_whose_name_would_be_cut_short_cannot_move() {
    let can_move = |length| LogDirs::can_move(&TopicPartition::new("n".repeat(length).as_str(), 0));
    assert_eq!([213, 214].map(can_move), [true, false]);
}
