use std::time::Duration;

use klamm_protocol::records::TimestampType;
use klamm_protocol::records::testing::{NOW, batch, batch_at, idempotent, stored};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset};

use super::rig::*;
use crate::{AppendOrigin, FlushScope, Log, LogError};

const MINUTE: Duration = Duration::from_secs(60);

fn follow(log: &mut Log, batches: &[(i64, i32)], fetch_epoch: i32) -> Result<(), LogError> {
    let store = |(offset, epoch): &(i64, i32)| stored(batch(&["abcd"]), *offset, *epoch);
    let bytes: Vec<u8> = batches.iter().flat_map(store).collect();
    log.append_as_follower(&bytes, LeaderEpoch(fetch_epoch), NOW)
}

#[test]
fn a_closed_log_has_kafkas_files() {
    let rig = Rig::new();
    let mut log = rig.create(0);
    log.fill(4);
    log.begin_epoch(LeaderEpoch(3));
    log.fill(1);
    log.set_high_watermark(Offset(2));
    rig.stop(log);
    assert_eq!(rig.read(&file(0, "index")), [0, 0, 0, 3, 0, 0, 0, 3 * BATCH as u8]);
    assert_eq!(rig.read(&file(0, "timeindex")), [&NOW.0.to_be_bytes()[..], &[0; 4]].concat());
    assert_eq!(rig.read(&file(5, "snapshot")), [0, 1, 0x48, 0x67, 0x4b, 0xc7, 0, 0, 0, 0]);
    assert_eq!(rig.text("/a/t-0/leader-epoch-checkpoint"), "0\n2\n0 0\n3 4\n");
    let metadata = format!("version: 0\ntopic_id: {}", topic_id(1));
    assert_eq!(rig.text("/a/t-0/partition.metadata"), metadata);
    assert_eq!(rig.text("/a/recovery-point-offset-checkpoint"), "0\n1\nt 0 5\n");
    assert_eq!(rig.text("/a/replication-offset-checkpoint"), "0\n1\nt 0 2\n");
    assert_eq!(rig.text("/a/.kafka_cleanshutdown"), r#"{"version":0,"brokerEpoch":7}"#);
}

#[test]
fn a_full_segment_rolls() {
    let rig = Rig::new();
    let mut log = rig.create(0);
    log.fill(25);
    assert_eq!(rig.offsets_of("log"), [0, 10, 20]);
    assert!(log.has_unflushed_segments());
    log.flush_now(FlushScope::Sealed).unwrap();
    assert!(!log.has_unflushed_segments());
    assert_eq!((log.recovery_point(), rig.offsets_of("snapshot")), (Offset(20), vec![10, 20]));
    assert_eq!(log.offsets(), span(0..25));
}

#[test]
fn a_full_index_rolls_the_segment() {
    let rig =
        Rig::with(|config| (config.index_interval_bytes, config.segment_index_bytes) = (0, 40));
    rig.create(0).fill(8);
    assert_eq!(rig.offsets_of("log"), [0, 6]);
}

#[test]
fn a_segment_rolls_by_the_age_of_its_records() {
    let rig = Rig::with(|config| config.segment = MINUTE);
    let mut log = rig.create(0);
    for minutes in [0, 1, 2, 3, 4] {
        log.add(batch_at(NOW + MINUTE * minutes, &["a"]));
    }
    assert_eq!(rig.offsets_of("log"), [0, 2, 4]);
}

#[test]
fn jitter_rolls_partitions_at_different_times() {
    let rig = Rig::with(|config| (config.segment, config.segment_jitter) = (MINUTE, MINUTE));
    let has_rolled = |partition: &i32| {
        let mut log = rig.create(*partition);
        log.add(batch_at(NOW, &["a"]));
        log.add(batch_at(NOW + MINUTE / 2, &["b"]));
        log.has_unflushed_segments()
    };
    assert!((10..30).contains(&(0..40).filter(has_rolled).count()));
}

#[test]
fn an_offset_that_no_index_can_hold_rolls_the_segment() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    let offsets = [0, (1 << 31) - 1, 1 << 31, 1 << 40];
    follow(&mut log, &offsets.map(|offset| (offset, 0)), 0).unwrap();
    assert_eq!(rig.offsets_of("log"), [0, 1 << 31, 1 << 40]);
    assert_eq!(rig.restart(log).offsets(), offsets);
}

#[test]
fn a_batch_larger_than_a_segment_is_refused() {
    let error = Rig::new().create(0).try_add(batch(&[&"a".repeat(1000)])).unwrap_err();
    assert_eq!(error.code(), ErrorCode::RecordListTooLarge);
}

#[test]
fn log_append_time_is_reported_for_a_batch_and_its_duplicate() {
    let rig = Rig::with(|config| config.message_timestamp_type = TimestampType::LogAppendTime);
    let mut log = rig.create(0);
    let mut send = |now| {
        let batch = idempotent(1, 0, 0, &["a"]);
        log.append_as_leader(&mut [batch], LeaderEpoch(0), AppendOrigin::Client, now).unwrap()[0]
    };
    let first = send(NOW + MINUTE);
    assert_eq!(first.log_append_time, Some(NOW + MINUTE));
    assert_eq!(send(NOW + MINUTE * 2), first);
    assert_eq!(log.search_max_timestamp().run().unwrap().unwrap().timestamp, NOW + MINUTE);
}

#[test]
fn a_short_write_on_a_full_disk_leaves_the_log_whole() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    log.add(idempotent(1, 0, 0, &["a"]));
    let before = rig.read(&file(0, "log"));
    rig.disk.set_free_space(Some(30));
    let error = log.try_add(idempotent(1, 0, 1, &["b"])).unwrap_err();
    assert!(error.is_out_of_space() && !error.fails_directory());
    assert_eq!(error.code(), ErrorCode::KafkaStorageError);
    assert_eq!(rig.read(&file(0, "log")), before);
    rig.disk.set_free_space(None);
    assert_eq!(log.add(idempotent(1, 0, 1, &["b"])), 1);
    assert_eq!(rig.start_one().offsets(), [0, 1]);
}

#[test]
fn a_follower_ends_up_with_the_leaders_bytes_in_segments_of_its_own_size() {
    let rig = Rig::new();
    let (mut follower, mut leader) = (rig.create(0), rig.create(1));
    leader.fill(25);
    let bytes = leader.bytes();
    follower.append_as_follower(&bytes[..bytes.len() - 1], LeaderEpoch(0), NOW).unwrap();
    assert_eq!(follower.bytes(), bytes[..24 * BATCH as usize]);
    assert_eq!(rig.offsets_of("log"), [0, 10, 20]);
}

#[test]
fn a_follower_drops_batches_newer_than_its_fetch() {
    let mut log = Rig::new().create(0);
    follow(&mut log, &[(0, 1), (1, 2), (2, 3)], 2).unwrap();
    assert_eq!((log.offsets(), log.latest_epoch()), (vec![0, 1], Some(LeaderEpoch(2))));
}

#[test]
fn a_follower_refuses_a_whole_fetch_that_is_out_of_order_or_damaged() {
    let mut log = Rig::new().create(0);
    let error = follow(&mut log, &[(0, 0), (5, 0), (4, 0)], 0).unwrap_err();
    assert!(matches!(error, LogError::OutOfOrder { base: Offset(4), end: Offset(6) }));
    let mut bytes = stored(batch(&["a"]), 0, 0);
    *bytes.last_mut().unwrap() ^= 1;
    let error = log.append_as_follower(&bytes, LeaderEpoch(0), NOW).unwrap_err();
    assert_eq!((error.code(), log.end_offset()), (ErrorCode::CorruptMessage, Offset(0)));
}

#[test]
fn an_empty_follower_takes_a_batch_that_straddles_the_leaders_start() {
    let mut log = Rig::new().create(0);
    log.restart_at(Offset(11)).unwrap();
    log.append_as_follower(&stored(batch(&["a", "b", "c"]), 10, 0), LeaderEpoch(0), NOW).unwrap();
    assert_eq!(log.offsets(), [10, 11, 12]);
}

#[test]
fn a_flush_falls_due_by_count_or_by_time() {
    let rig = Rig::with(|config| (config.flush_messages, config.flush) = (3, MINUTE));
    let mut log = rig.create(0);
    assert!(!log.take_sync_need(NOW + MINUTE).flush);
    log.fill(2);
    assert!(!log.take_sync_need(NOW).flush && log.take_sync_need(NOW + MINUTE).flush);
    log.fill(1);
    assert!(log.take_sync_need(NOW).flush);
    log.flush_now(FlushScope::Everything).unwrap();
    assert!(
        !log.take_sync_need(NOW + MINUTE).flush
            && log.begin_flush(FlushScope::Everything).is_none()
    );
}

#[test]
fn records_of_an_earlier_epoch_that_follow_an_empty_one_leave_its_start_alone() {
    let mut log = Rig::new().create(0);
    log.begin_epoch(LeaderEpoch(2));
    log.fill(3);
    log.begin_epoch(LeaderEpoch(3));
    log.append_as_follower(&stored(batch(&["a"]), 3, 2), LeaderEpoch(5), NOW).unwrap();
    assert_eq!(log.epoch_at(Offset(0)), Some(LeaderEpoch(2)));
    assert_eq!(epoch_end(&log, 1), Some((1, 0)));
}

#[test]
fn epochs_that_go_back_as_they_can_under_kafka_are_no_damage() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    let fetched =
        [0, 5, 1].into_iter().zip(0..).map(|(epoch, at)| stored(batch(&["a"]), at, epoch));
    let fetched = fetched.collect::<Vec<_>>().concat();
    log.append_as_follower(&fetched, LeaderEpoch(9), NOW).unwrap();
    assert_eq!(log.bytes(), fetched);
    assert_eq!(rig.restart(log).bytes(), fetched);
}
