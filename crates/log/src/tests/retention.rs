use std::time::Duration;

use klamm_protocol::records::testing::{NOW, batch_at, values};
use klamm_protocol::{Offset, Timestamp};

use super::rig::*;
use crate::{FlushScope, Log};

const HOUR: Duration = Duration::from_secs(3600);

fn retain(log: &mut Log, now: Timestamp) {
    log.flush_now(FlushScope::Sealed).unwrap();
    log.apply_retention(now).unwrap().into_iter().for_each(|deletion| deletion.run().unwrap());
}

#[test]
fn segments_expire_by_their_newest_record() {
    let rig = Rig::with(|config| config.retention = Some(HOUR));
    let mut log = rig.create(0);
    log.fill(19);
    log.add(batch_at(NOW + HOUR, &["late"]));
    log.fill(5);
    log.commit();
    retain(&mut log, NOW + HOUR);
    assert_eq!(log.start_offset(), Offset(0));
    retain(&mut log, NOW + HOUR * 2);
    assert_eq!(log.offsets(), span(10..25));
    assert_eq!([rig.offsets_of("log"), rig.offsets_of("snapshot")], [[10, 20], [10, 20]]);
    assert_eq!(rig.offsets_of("index"), [10]);
}

#[test]
fn records_without_timestamps_expire_by_when_they_were_written() {
    let mut log = Rig::with(|config| config.retention = Some(HOUR)).create(0);
    log.add(batch_at(Timestamp::NONE, &["a"]));
    log.commit();
    retain(&mut log, NOW + HOUR);
    assert_eq!(log.start_offset(), Offset(0));
    retain(&mut log, NOW + HOUR * 2);
    assert_eq!(log.start_offset(), Offset(1));
}

#[test]
fn size_retention_keeps_at_least_its_limit() {
    let mut log = Rig::with(|config| config.retention_bytes = Some(16 * BATCH)).create(0);
    log.fill(35);
    log.commit();
    retain(&mut log, NOW);
    assert_eq!(log.size(), 25 * BATCH);
    log.fill(1);
    retain(&mut log, NOW);
    assert_eq!((log.size(), log.start_offset()), (16 * BATCH, Offset(20)));
}

#[test]
fn nothing_at_or_above_the_high_watermark_expires() {
    let mut log = Rig::with(|config| config.retention_bytes = Some(0)).create(0);
    log.fill(35);
    log.set_high_watermark(Offset(19));
    retain(&mut log, NOW);
    log.advance_start_offset(Offset(30));
    assert_eq!((log.size(), log.start_offset()), (25 * BATCH, Offset(19)));
}

#[test]
fn a_compacted_log_loses_only_what_is_below_its_start() {
    let mut rig = Rig::with(|config| config.cleanup_policy.delete = false);
    let mut log = rig.create(0);
    log.fill(35);
    log.commit();
    log.advance_start_offset(Offset(13));
    retain(&mut log, NOW + HOUR * 1000);
    assert_eq!(rig.offsets_of("log"), [10, 20, 30]);
    assert_eq!(rig.restart(log).offsets(), span(13..35));
}

#[test]
fn a_read_outlives_the_deletion_of_its_segment() {
    let mut rig = Rig::with(|config| config.retention = Some(HOUR));
    let mut log = rig.create(0);
    log.fill(15);
    log.commit();
    let mut log = rig.restart(log);
    let pending = log.read(Offset(4), Offset(15), UNLIMITED).unwrap();
    (0..2).for_each(|_| rig.tidy());
    (0..2).for_each(|_| retain(&mut log, NOW + HOUR * 2));
    assert_eq!(rig.offsets_of("log"), [15]);
    assert_eq!(values(&pending.run().unwrap().read().unwrap()).len(), 6);
}

#[test]
fn a_late_deletion_spares_a_new_segment_of_the_same_name() {
    let mut rig = Rig::with(|config| config.retention_bytes = Some(BATCH));
    let mut log = rig.create(0);
    log.fill(15);
    log.commit();
    log.flush_now(FlushScope::Sealed).unwrap();
    let deletion = log.apply_retention(NOW).unwrap().unwrap();
    log.restart_at(Offset(0)).unwrap();
    log.fill(3);
    deletion.run().unwrap();
    assert_eq!(rig.start_one().offsets(), [0, 1, 2]);
}

#[test]
fn segments_whose_deletion_ran_out_of_descriptors_are_deleted_by_the_next_pass() {
    let rig = Rig::new();
    let mut log = rig.create(0);
    log.fill(35);
    log.commit();
    rig.settle(&mut log);
    log.advance_start_offset(Offset(30));
    rig.disk.set_descriptors_left(Some(0));
    log.apply_retention(NOW).unwrap().unwrap().run().unwrap_err();
    rig.disk.set_descriptors_left(None);
    log.apply_retention(NOW).unwrap().unwrap().run().unwrap();
    assert_eq!(rig.offsets_of("log"), [30]);
    assert!(log.apply_retention(NOW).unwrap().is_none());
}
