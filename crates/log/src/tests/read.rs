use klamm_protocol::records::testing::{NOW, batch, batch_at, stored, values};
use klamm_protocol::records::{BatchBuilder, Compression};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, Timestamp};

use super::rig::*;
use crate::{Log, ReadLimit};

fn read(log: &Log, from: i64, upto: i64, limit: ReadLimit) -> Vec<i64> {
    let range = log.read(Offset(from), Offset(upto), limit).unwrap().run().unwrap();
    values(&range.read().unwrap()).into_iter().map(|(offset, _)| offset).collect()
}

#[test]
fn every_range_is_read_up_to_the_end_of_its_segment() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    log.fill(28);
    let check = |log: &Log| {
        for (from, upto) in (0..=28).flat_map(|from| (0..=29).map(move |upto| (from, upto))) {
            let end = upto.min(28).min(from / 10 * 10 + 10);
            assert_eq!(read(log, from, upto, UNLIMITED), span(from..end), "{from}..{upto}");
        }
    };
    check(&log);
    check(&rig.restart(log));
}

#[test]
fn a_read_starts_at_the_batch_that_holds_its_offset_and_leaves_out_one_that_straddles_its_end() {
    let mut log = Rig::new().create(0);
    log.add(batch(&["a", "b", "c"]));
    log.add(batch(&["d", "e"]));
    assert_eq!(read(&log, 1, 4, UNLIMITED), [0, 1, 2]);
}

#[test]
fn only_the_first_batch_of_a_fetch_may_exceed_the_limit() {
    let mut log = Rig::new().create(0);
    log.fill(5);
    let limit = |max_bytes, at_least_one_batch| ReadLimit { max_bytes, at_least_one_batch };
    assert_eq!(read(&log, 1, 5, limit(0, true)), [1]);
    assert!(read(&log, 1, 5, limit(BATCH as usize - 1, false)).is_empty());
    assert_eq!(read(&log, 1, 5, limit(2 * BATCH as usize + 10, false)), [1, 2]);
}

#[test]
fn a_read_outside_the_log_is_out_of_range() {
    let mut log = Rig::new().create(0);
    log.fill(5);
    log.commit();
    log.advance_start_offset(Offset(2));
    for from in [i64::MIN, 1, 6, i64::MAX] {
        let error = log.read(Offset(from), Offset(5), UNLIMITED).err().unwrap();
        assert_eq!(error.code(), ErrorCode::OffsetOutOfRange);
    }
}

#[test]
fn a_read_in_a_gap_goes_on_to_the_next_batch() {
    let mut log = Rig::new().create(0);
    let bytes = [3, 7].map(|offset| stored(batch(&["a"]), offset, 0)).concat();
    log.append_as_follower(&bytes, LeaderEpoch(0), NOW).unwrap();
    assert_eq!(read(&log, 0, 8, UNLIMITED), [3, 7]);
    assert_eq!(read(&log, 4, 8, UNLIMITED), [7]);
    assert!(read(&log, 4, 6, UNLIMITED).is_empty());
}

#[test]
fn a_limited_read_bounds_its_offsets_closely() {
    let mut rig = Rig::with(|config| config.segment_bytes = 1 << 20);
    let mut log = rig.create(0);
    log.fill(1000);
    let limit = ReadLimit { max_bytes: 10 * BATCH as usize, at_least_one_batch: true };
    let bound = |log: &Log| {
        log.read(Offset(100), Offset(1000), limit).unwrap().run().unwrap().upper_bound()
    };
    assert!((110..120).contains(&bound(&log).0));
    assert!((110..120).contains(&bound(&rig.restart(log)).0));
}

#[test]
fn a_wrong_entry_in_an_index_of_kafka_is_damage_and_misleads_no_read() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    log.fill(15);
    rig.stop(log);
    rig.edit(&file(0, "index"), |index| index[7] += 5);
    rig.remove(&format!("/a/t-0/{}", crate::storage::names::INVENTORY));
    let read = rig.start_one().read(Offset(4), Offset(6), UNLIMITED).unwrap();
    assert!(read.run().unwrap_err().is_damage());
}

#[test]
fn a_time_search_finds_the_first_record_that_is_no_older() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    let times: Vec<i64> = (0..45).map(|index| 100 + index * 3 + index * 7 % 20).collect();
    times.iter().for_each(|time| _ = log.add(batch_at(Timestamp(*time), &["abcd"])));
    log.commit();
    log.advance_start_offset(Offset(4));
    let check = |log: &Log| {
        for target in 90..260 {
            let expected =
                (4..45).map(|at| (at, times[at as usize])).find(|(_, time)| *time >= target);
            let found = log.search_time(Timestamp(target)).run().unwrap();
            assert_eq!(found.map(|found| (found.offset.0, found.timestamp.0)), expected);
        }
    };
    check(&log);
    check(&rig.restart(log));
}

#[test]
fn the_greatest_timestamp_is_found_inside_a_compressed_batch() {
    let mut log = Rig::new().create(0);
    assert_eq!(log.search_max_timestamp().run().unwrap(), None);
    let mut builder = BatchBuilder::new(Compression::Lz4, Timestamp(5));
    for time in [5, 9, 9, 7] {
        builder.push_at(Timestamp(time), None, Some(b"a"), &[]);
    }
    log.begin_epoch(LeaderEpoch(4));
    log.add(builder.finish());
    log.add(batch_at(Timestamp(9), &["b"]));
    let found = log.search_max_timestamp().run().unwrap().unwrap();
    assert_eq!((found.offset, found.timestamp), (Offset(1), Timestamp(9)));
    assert_eq!(found.leader_epoch, Some(LeaderEpoch(4)));
}

#[test]
fn an_epoch_ends_where_the_next_one_starts() {
    let mut log = Rig::new().create(0);
    assert_eq!(epoch_end(&log, 0), None);
    for (epoch, count) in [(2, 3), (3, 0), (5, 2), (7, 0)] {
        log.begin_epoch(LeaderEpoch(epoch));
        log.fill(count);
    }
    let ends = [1, 2, 3, 5, 6, 7, 8].map(|epoch| epoch_end(&log, epoch));
    let expected = [(1, 0), (2, 3), (2, 3), (5, 5), (5, 5), (7, 5)].map(Some);
    assert_eq!((&ends[..6], ends[6]), (&expected[..], None));
    assert_eq!(log.epoch_at(Offset(3)), Some(LeaderEpoch(5)));
    log.commit();
    log.advance_start_offset(Offset(4));
    assert_eq!(epoch_end(&log, 2), Some((2, 4)));
}
