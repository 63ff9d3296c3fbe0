use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use klamm_protocol::records::testing::{NOW, batch};
use klamm_protocol::{BrokerId, ErrorCode, Incarnation, Offset, TopicPartition};

use super::rig::*;
use crate::Removal;
use crate::{DirOptions, Disk, Expected, LogDirs, LogError, OsDisk};

fn two_dirs() -> Rig {
    Rig::in_dirs(&["/a", "/b"], |_| {})
}

#[test]
fn directories_belong_to_one_broker_of_one_cluster() {
    let mut rig = two_dirs();
    assert_eq!(rig.dirs.identity(), None);
    rig.dirs.adopt("one", BrokerId(1)).unwrap();
    assert_eq!(rig.text("/b/meta.properties"), "version=0\nbroker.id=1\ncluster.id=one\n");
    rig.start().unwrap();
    assert_eq!(rig.dirs.identity(), Some(("one".to_owned(), BrokerId(1))));
    assert!(matches!(rig.dirs.adopt("two", BrokerId(1)), Err(LogError::OtherCluster { .. })));
    assert!(matches!(rig.dirs.adopt("one", BrokerId(2)), Err(LogError::OtherBroker { .. })));
    rig.write("/b/meta.properties", "#\r\nversion=0\r\nbroker.id = 2 \r\n");
    assert!(rig.start_error().starts_with("\"/b\" belongs to broker 2, not 1"));
}

#[test]
fn a_kraft_directory_is_refused() {
    let mut rig = Rig::new();
    rig.write("/a/meta.properties", "version=1\nnode.id=1\ncluster.id=one\n");
    assert!(rig.start_error().starts_with("\"/a\" is a KRaft directory"));
}

#[test]
fn a_stop_is_clean_only_if_every_log_in_every_directory_was_closed() {
    let mut rig = two_dirs();
    let (closed, _open) = (rig.create(0), rig.create(1));
    rig.stop(closed);
    let mut logs = rig.start().unwrap();
    assert_eq!(rig.dirs.last_clean_stop(), None);
    logs.iter_mut().for_each(|log| log.close().unwrap());
    assert_eq!(logs[0].try_add(batch(&["a"])).unwrap_err().code(), ErrorCode::NotLeaderOrFollower);
    rig.dirs.mark_clean_stop(Incarnation(8)).unwrap();
    rig.start().unwrap();
    assert_eq!(rig.dirs.last_clean_stop(), Some(Incarnation(8)));
    rig.start().unwrap();
    assert_eq!(rig.dirs.last_clean_stop(), None);
}

#[test]
fn kafkas_clean_stop_is_known_in_both_its_forms() {
    for marker in ["", r#"{"version":0,"brokerEpoch":-1}"#] {
        let mut rig = Rig::new();
        rig.write("/a/.kafka_cleanshutdown", marker);
        rig.start().unwrap();
        assert_eq!(rig.dirs.last_clean_stop(), Some(Incarnation::KAFKA));
    }
}

#[test]
fn a_failed_directory_takes_only_its_own_logs_offline() {
    let mut rig = two_dirs();
    let (mut first, mut second) = (rig.create(0), rig.create(1));
    rig.disk.set_broken(&["/a".into()]);
    let error = first.try_add(batch(&["a"])).unwrap_err();
    assert!(error.fails_directory());
    assert!(rig.dirs.fail(first.dir(), &error));
    second.fill(1);
    rig.settle(&mut second);
    assert_eq!(rig.create(2).dir(), second.dir());
    let online = rig.dirs.describe().into_iter().map(|dir| dir.state.capacity().is_some());
    assert!(online.eq([false, true]));

    let loaded = rig.start().unwrap();
    assert!(loaded.iter().map(|log| log.partition().partition).eq([1, 2]));
    assert!(rig.dirs.has_offline());
    rig.disk.set_broken(&["/a".into(), "/b".into()]);
    assert!(rig.start_error().contains("the disk is broken"));
}

#[test]
fn a_recreated_topic_inherits_no_checkpoint() {
    let mut rig = Rig::new();
    let mut old = rig.create(0);
    old.fill(25);
    old.commit();
    old.advance_start_offset(Offset(20));
    rig.settle(&mut old);
    let stale = old.checkpoint();
    rig.dirs.remove_one(old, Removal::Delete).unwrap();
    assert!(rig.names("/a").iter().all(|name| name.ends_with("checkpoint")));
    rig.create(0).fill(3);
    rig.save(stale).unwrap();
    let new = rig.start_one();
    assert_eq!((new.offsets(), new.high_watermark()), (span(0..3), Offset(0)));
}

#[test]
fn a_deletion_that_runs_out_of_descriptors_at_any_step_is_finished_by_the_next() {
    for descriptors in 0.. {
        let rig = Rig::new();
        let mut logs = vec![rig.create(0), rig.create(1)];
        for log in &mut logs {
            log.fill(25);
            rig.settle(log);
        }
        rig.disk.set_descriptors_left(Some(descriptors));
        if rig.delete_all(logs).is_ok() {
            assert!(descriptors > 3);
            break;
        }
        assert!(!rig.dirs.has_offline());
        rig.disk.set_descriptors_left(None);
        rig.delete_all(Vec::new()).unwrap();
        assert_eq!(rig.names("/a"), ["recovery-point-offset-checkpoint"]);
        assert_eq!(rig.text("/a/recovery-point-offset-checkpoint"), "0\n0\n");
    }
}

#[test]
fn a_log_is_not_created_before_the_deletion_of_its_namesake_has_ended() {
    let mut rig = Rig::new();
    let mut old = rig.create(0);
    old.fill(25);
    rig.settle(&mut old);
    rig.disk.set_descriptors_left(Some(1));
    rig.dirs.remove_one(old, Removal::Delete).unwrap_err();
    rig.disk.set_descriptors_left(None);
    let again = rig.create_named(TopicPartition::new("t", 0), topic_id(2), rig.config.clone(), NOW);
    assert!(matches!(again, Err(LogError::Exists { .. })));
    rig.delete_all(Vec::new()).unwrap();
    rig.create(0).fill(3);
    assert_eq!(rig.start_one().offsets(), span(0..3));
}

#[test]
fn the_copy_of_an_abandoned_move_is_removed_once_there_are_descriptors() {
    let rig = two_dirs();
    let mut log = rig.create(0);
    log.fill(5);
    let mut job = rig.dirs.begin_move(&mut log, rig.dirs.find(Path::new("/b")).unwrap());
    job.run().unwrap();
    rig.disk.set_descriptors_left(Some(0));
    job.abandon();
    rig.disk.set_descriptors_left(None);
    assert_eq!(rig.names("/b").len(), 1);
    rig.tidy();
    assert!(rig.names("/b").is_empty());
}

#[test]
fn start_up_finishes_deletions_and_keeps_strays() {
    let mut rig = Rig::new();
    let partition = TopicPartition::new("n".repeat(249).as_str(), 12);
    let log = rig.create_named(partition, topic_id(1), rig.config.clone(), NOW).unwrap();
    rig.dirs.remove_one(log, Removal::SetAside).unwrap();
    for name in ["/a/t-0.0123456789abcdef0123456789abcdef-delete", "/a/lost+found"] {
        rig.disk.create_dir(Path::new(name)).unwrap();
    }
    assert!(rig.start().unwrap().is_empty());
    let [foreign, stray] = rig.names("/a").try_into().unwrap();
    assert_eq!((foreign.as_str(), stray.len()), ("lost+found", 255));
    assert!(stray.contains("n-12.") && stray.ends_with("-stray"));
}

#[test]
fn logs_live_on_a_real_disk_under_a_lock() {
    let root = tempfile::tempdir().unwrap();
    let config = Rig::new().config;
    let open = || {
        let options = DirOptions::new(Rng::with_seed(0));
        let mut dirs = LogDirs::open(Arc::new(OsDisk), &[root.path().join("new/data")], options)?;
        dirs.set_recovery_threads(2);
        Ok::<_, LogError>(dirs)
    };
    let dirs = open().unwrap();
    assert!(matches!(open(), Err(LogError::Locked(_))));
    let expected = Expected { config_for: &|_| config.clone(), only_copies: Default::default() };
    dirs.load(&expected, NOW).unwrap();
    let dir = dirs.ids().next().unwrap();
    for partition in (0..3).map(|number| TopicPartition::new("t", number)) {
        let mut log = dirs.create(dir, partition, topic_id(1), config.clone(), NOW).unwrap();
        log.fill(25);
        log.truncate_to(Offset(22)).unwrap();
    }
    drop(dirs);
    let dirs = open().unwrap();
    let logs = dirs.load(&expected, NOW).unwrap().logs;
    assert!(logs.iter().map(LogExt::offsets).eq([0..22, 0..22, 0..22].map(span)));
    let range = logs[0].read(Offset(4), Offset(22), UNLIMITED).unwrap().run().unwrap();
    range.verify().unwrap();
    assert_eq!((range.position(), range.fd().is_some()), (4 * BATCH, true));
    assert!(dirs.describe()[0].state.capacity().unwrap().total > 0);
}
