//! Telling a log directory that is gone from one that has never been used.

use std::path::Path;

use klamm_protocol::TopicPartition;

use super::rig::{Rig, topic_id};
use crate::{DirId, LogError, StoredLog};

/// A broker that has used only `/a`, and should have the only copy of a log that no directory has.
fn rig_with(paths: &[&str]) -> Rig {
    let mut rig = Rig::new();
    rig.paths = paths.iter().map(Into::into).collect();
    rig.only_copies.insert(TopicPartition::new("t", 0), topic_id(1));
    rig
}

/// Starts the broker with those directories offline, and says whether it finds the log lost.
fn finds_loss(rig: &mut Rig, offline: &[usize]) -> bool {
    rig.open_again().unwrap();
    offline.iter().for_each(|&dir| _ = rig.dirs.fail(DirId(dir), &LogError::NoDirectory));
    matches!(rig.load().unwrap()[..], [StoredLog::Damaged(_)])
}

#[test]
fn an_only_copy_that_was_never_created_is_no_loss() {
    assert!(!finds_loss(&mut rig_with(&["/a"]), &[]));
}

#[test]
fn a_directory_that_is_added_is_no_sign_of_a_loss() {
    assert!(!finds_loss(&mut rig_with(&["/a", "/b"]), &[]));
}

#[test]
fn a_directory_that_was_offline_from_the_start_is_no_sign_of_a_loss() {
    let mut rig = rig_with(&["/a", "/b", "/c"]);
    let only_copies = std::mem::take(&mut rig.only_copies);
    assert!(!finds_loss(&mut rig, &[1, 2]));
    rig.only_copies = only_copies;

    for offline in [&[1, 2][..], &[2], &[]] {
        assert!(!finds_loss(&mut rig, offline));
    }
}

#[test]
fn a_directory_that_is_replaced_or_dropped_is_a_loss() {
    for paths in [&["/a", "/b"][..], &["/a"], &["/a", "/b", "/c"]] {
        let mut rig = rig_with(&["/a", "/b"]);
        assert!(!finds_loss(&mut rig, &[]));

        rig.disk.lose(Path::new("/b")).unwrap();
        rig.paths = paths.iter().map(Into::into).collect();

        assert!(finds_loss(&mut rig, &[]), "{paths:?}");
    }
}

#[test]
fn an_outage_of_other_directories_does_not_hide_a_later_loss() {
    let mut rig = rig_with(&["/a", "/b", "/c"]);
    let only_copies = std::mem::take(&mut rig.only_copies);
    for offline in [&[][..], &[1], &[2]] {
        assert!(!finds_loss(&mut rig, offline));
    }
    rig.only_copies = only_copies;

    rig.disk.lose(Path::new("/a")).unwrap();

    assert!(finds_loss(&mut rig, &[]));
}

#[test]
fn a_directory_that_is_replaced_while_the_only_other_is_offline_is_a_loss_afterwards() {
    let mut rig = rig_with(&["/a", "/b"]);
    assert!(!finds_loss(&mut rig, &[]));

    rig.disk.lose(Path::new("/a")).unwrap();

    assert!(!finds_loss(&mut rig, &[1]));
    assert!(finds_loss(&mut rig, &[]));
}

#[test]
fn a_directory_that_is_used_and_replaced_while_another_is_offline_is_a_loss_afterwards() {
    let mut rig = rig_with(&["/a", "/b", "/c"]);
    assert!(!finds_loss(&mut rig, &[2]));

    rig.disk.lose(Path::new("/b")).unwrap();

    assert!(!finds_loss(&mut rig, &[2]));
    assert!(finds_loss(&mut rig, &[]));
}
