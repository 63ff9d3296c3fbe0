//! Markers, and what is left of a batch after compaction.

use super::*;
use crate::records::testing::{keyed, marker, stored, transactional};
use crate::{Offset, ProducerEpoch, ProducerId};

const HORIZON: Timestamp = Timestamp(NOW.0 + 86_400_000);

fn retain(batch: &[u8], horizon: Option<Timestamp>, offsets: &[i64]) -> Retained {
    let batch = Batch::parse(batch).unwrap();
    batch.retain(horizon, |record| offsets.contains(&record.offset.0)).unwrap()
}

fn rewritten(retained: Retained) -> ValidBatch {
    let Retained::Rewritten(batch) = retained else { panic!("{retained:?}") };
    batch
}

#[test]
fn a_marker_has_kafkas_layout() {
    let commit = Marker { outcome: TxnOutcome::Commit, coordinator_epoch: 9 };
    let batch = ValidBatch::marker(ProducerId(4), ProducerEpoch(1), commit, NOW);
    assert_eq!(batch.slices()[1], [32, 0, 0, 0, 8, 0, 0, 0, 1, 12, 0, 0, 0, 0, 0, 9, 0]);
    assert_eq!(batch.slices()[0][FLAGS], 0x30);
    assert_eq!(batch.as_marker(), Some(commit));
    assert_eq!(Batch::parse(&batch.to_vec()).unwrap().marker(), Some(commit));
}

#[test]
fn data_that_looks_like_a_marker_is_not_one() {
    assert_eq!(keyed(&[("\0\0\0\x01", Some("\0\0\0\0\0\x09"))]).as_marker(), None);
}

#[test]
fn keeping_all_or_nothing_rewrites_nothing() {
    let batch = keyed(&[("a", Some("1")), ("b", Some("2"))]).to_vec();
    assert_eq!(retain(&batch, Some(HORIZON), &[0, 1]), Retained::Unchanged);
    assert_eq!(retain(&batch, Some(HORIZON), &[]), Retained::Nothing);
}

#[test]
fn kept_records_keep_their_offsets_and_timestamps() {
    for compression in Compression::ALL {
        let batch = stored(timed(compression, &[9, 5, 7, 8]), 100, 2);
        let batch = rewritten(retain(&batch, Some(HORIZON), &[101, 102]));
        assert_eq!(stamps(&batch), [(101, 5), (102, 7)]);
        assert_eq!(batch.header().max_timestamp(), Timestamp(7));
        assert_eq!(batch.header().compression(), compression);
        assert_eq!(batch.header().delete_horizon(), None);
    }
}

#[test]
fn log_append_time_outlasts_a_rewrite() {
    let mut batch = timed(Compression::None, &[1, 2]);
    batch.set_log_append_time(NOW);
    let batch = rewritten(retain(&batch.to_vec(), None, &[1]));
    assert_eq!(stamps(&batch), [(1, NOW.0)]);
    assert_eq!(batch.header().timestamp_type(), TimestampType::LogAppendTime);
}

#[test]
fn the_producers_last_sequence_outlasts_its_records() {
    let bytes = stored(transactional(7, 2, 10, &["a", "b", "c"]), 100, 3);
    let original = Batch::parse(&bytes).unwrap();
    assert_eq!(stamps(&original.emptied()), []);
    for batch in [rewritten(retain(&bytes, None, &[101])), original.emptied()] {
        let header = batch.header();
        assert_eq!((header.base_offset(), header.last_offset()), (Offset(100), Offset(102)));
        assert_eq!((header.base_sequence(), header.last_sequence()), (10, 12));
        assert_eq!(header.producer(), original.header().producer());
        assert_eq!(header.leader_epoch(), original.header().leader_epoch());
        assert_eq!((header.max_timestamp(), header.is_transactional()), (NOW, true));
    }
}

#[test]
fn a_kept_tombstone_gets_its_delete_horizon_once() {
    let batch = keyed(&[("a", Some("1")), ("b", None)]).to_vec();
    assert_eq!(rewritten(retain(&batch, Some(HORIZON), &[0])).header().delete_horizon(), None);

    let first = rewritten(retain(&batch, Some(HORIZON), &[0, 1]));
    assert_eq!(first.header().delete_horizon(), Some(HORIZON));
    assert_eq!(stamps(&first), [(0, NOW.0), (1, NOW.0)]);

    let later = Some(Timestamp(HORIZON.0 + 1));
    assert_eq!(retain(&first.to_vec(), later, &[0, 1]), Retained::Unchanged);
    let second = rewritten(retain(&first.to_vec(), later, &[1]));
    assert_eq!(second.header().delete_horizon(), Some(HORIZON));
}

#[test]
fn a_marker_gets_a_delete_horizon_only_when_offered_one() {
    let abort = marker(1, 0, TxnOutcome::Abort);
    assert_eq!(retain(&abort.to_vec(), None, &[0]), Retained::Unchanged);
    let expiring = rewritten(retain(&abort.to_vec(), Some(HORIZON), &[0]));
    assert_eq!(expiring.header().delete_horizon(), Some(HORIZON));
    assert_eq!(expiring.as_marker(), abort.as_marker());
}
