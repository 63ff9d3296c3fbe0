use std::time::Duration;

use klamm_protocol::records::TxnOutcome::{Abort, Commit};
use klamm_protocol::records::testing::{NOW, idempotent, marker, transactional};
use klamm_protocol::records::{Marker, TxnProtocol, ValidBatch};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, ProducerEpoch, ProducerId};

use super::rig::*;
use crate::{AppendOrigin, FlushScope, Log};

const DAY: Duration = Duration::from_secs(86_400);

fn refusal(log: &mut Log, batch: ValidBatch) -> ErrorCode {
    log.try_add(batch).unwrap_err().code()
}

fn aborted(log: &Log, from: i64, upto: i64) -> Vec<(i64, i64)> {
    let found = log.aborted_transactions().within(Offset(from)..Offset(upto));
    found.iter().map(|txn| (txn.producer_id.0, txn.first_offset.0)).collect()
}

#[test]
fn any_of_the_last_five_batches_gets_its_first_offset_even_after_a_restart() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    let batch = |number: i32| idempotent(1, 0, number * 2, &["a", "b"]);
    (0..7).for_each(|number| _ = log.add(batch(number)));
    let check = |log: &mut Log| {
        (2..7).for_each(|number| assert_eq!(log.add(batch(number)), i64::from(number) * 2));
        assert_eq!(refusal(log, batch(1)), ErrorCode::OutOfOrderSequenceNumber);
        assert_eq!(log.end_offset(), Offset(14));
    };
    check(&mut log);
    let mut log = rig.start_one();
    check(&mut log);
    check(&mut rig.restart(log));
}

#[test]
fn an_unknown_producer_starts_anywhere_and_then_leaves_no_gap() {
    let mut log = Rig::new().create(0);
    log.add(idempotent(1, 3, 40, &["a"]));
    assert_eq!(
        refusal(&mut log, idempotent(1, 3, 42, &["b"])),
        ErrorCode::OutOfOrderSequenceNumber
    );
    assert_eq!(log.add(idempotent(1, 3, 41, &["b"])), 1);
}

#[test]
fn sequences_wrap_around() {
    let mut log = Rig::new().create(0);
    log.add(idempotent(1, 0, i32::MAX, &["a"]));
    assert_eq!(log.add(idempotent(1, 0, 0, &["b"])), 1);
    let straddling = || idempotent(2, 0, i32::MAX - 1, &["a", "b", "c"]);
    assert_eq!([log.add(straddling()), log.add(straddling())], [2, 2]);
    assert_eq!(log.add(idempotent(2, 0, 1, &["d"])), 5);
}

#[test]
fn a_new_epoch_starts_at_zero_and_fences_the_old() {
    let mut log = Rig::new().create(0);
    log.add(idempotent(1, 0, 0, &["a"]));
    assert_eq!(refusal(&mut log, idempotent(1, 1, 1, &["b"])), ErrorCode::OutOfOrderSequenceNumber);
    assert_eq!(log.add(idempotent(1, 1, 0, &["b"])), 1);
    assert_eq!(refusal(&mut log, idempotent(1, 0, 0, &["a"])), ErrorCode::InvalidProducerEpoch);
}

#[test]
fn a_coordinators_batches_have_no_sequence() {
    let mut log = Rig::new().create(0);
    for offset in 0..2 {
        let batch = transactional(1, 0, 0, &["a"]);
        let appended =
            log.append_as_leader(&mut [batch], LeaderEpoch(0), AppendOrigin::Coordinator, NOW);
        assert_eq!(appended.unwrap()[0].base_offset, Offset(offset));
    }
}

#[test]
fn a_silent_producer_expires_unless_its_transaction_is_open() {
    let mut log = Rig::new().create(0);
    log.add(idempotent(1, 0, 0, &["a"]));
    log.add(transactional(2, 0, 0, &["b"]));
    log.expire_producers(NOW + DAY / 2, DAY);
    assert_eq!(log.active_producers().len(), 2);
    log.expire_producers(NOW + DAY, DAY);
    let [left] = log.active_producers().try_into().unwrap();
    assert_eq!((left.producer_id, left.transaction_start), (ProducerId(2), Some(Offset(1))));
}

#[test]
fn a_batch_from_before_an_expiry_is_not_mistaken_for_a_duplicate_after_a_crash() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    (0..2).for_each(|sequence| _ = log.add(idempotent(1, 0, sequence, &["old"])));
    log.expire_producers(NOW + DAY, DAY);
    log.add(idempotent(1, 0, 0, &["new"]));
    assert_eq!(rig.start_one().add(idempotent(1, 0, 1, &["new"])), 3);
}

#[test]
fn producer_state_outlives_its_records() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    log.add(idempotent(1, 2, 0, &["a"]));
    log.commit();
    assert!(log.apply_retention(NOW + DAY * 30).unwrap().is_none());
    log.flush_now(FlushScope::Sealed).unwrap();
    log.apply_retention(NOW + DAY * 30).unwrap().unwrap().run().unwrap();
    assert_eq!(rig.offsets_of("log"), [1]);
    let mut log = rig.start_one();
    assert_eq!(log.add(idempotent(1, 2, 0, &["a"])), 0);
    assert_eq!(refusal(&mut log, idempotent(1, 1, 0, &["a"])), ErrorCode::InvalidProducerEpoch);
}

#[test]
fn the_last_stable_offset_waits_for_the_marker_to_be_replicated() {
    let mut log = Rig::new().create(0);
    log.fill(2);
    log.add(transactional(1, 0, 0, &["a"]));
    log.fill(1);
    log.commit();
    assert_eq!(log.last_stable_offset(), Offset(2));
    log.add(marker(1, 0, Commit));
    log.set_high_watermark(Offset(4));
    assert_eq!(log.last_stable_offset(), Offset(2));
    log.commit();
    assert_eq!(log.last_stable_offset(), Offset(5));
}

#[test]
fn an_open_transaction_takes_only_transactional_batches() {
    let mut log = Rig::new().create(0);
    log.add(transactional(1, 0, 0, &["a"]));
    assert_eq!(refusal(&mut log, idempotent(1, 0, 1, &["b"])), ErrorCode::InvalidTxnState);
}

#[test]
fn markers_of_an_old_coordinator_or_producer_epoch_are_refused() {
    let mut log = Rig::new().create(0);
    let marker = |epoch, coordinator_epoch| {
        let marker = Marker { outcome: Commit, coordinator_epoch };
        ValidBatch::marker(ProducerId(1), ProducerEpoch(epoch), marker, NOW)
    };
    log.add(marker(1, 5));
    assert_eq!(refusal(&mut log, marker(1, 4)), ErrorCode::TransactionCoordinatorFenced);
    assert_eq!(refusal(&mut log, marker(0, 5)), ErrorCode::InvalidProducerEpoch);
    assert_eq!(log.add(marker(1, 5)), 1);
}

#[test]
fn a_read_is_told_of_every_aborted_transaction_that_overlaps_it() {
    let mut rig = Rig::new();
    let mut log = rig.create(0);
    log.add(transactional(1, 0, 0, &["long"]));
    log.add(transactional(2, 0, 0, &["short"]));
    log.add(marker(2, 0, Abort));
    log.add(transactional(3, 0, 0, &["kept"]));
    log.add(marker(3, 0, Commit));
    log.fill(20);
    log.add(marker(1, 0, Abort));
    let check = |log: &Log| {
        assert_eq!(aborted(log, 0, 1), [(1, 0)]);
        assert_eq!(aborted(log, 0, 2), [(2, 1), (1, 0)]);
        assert_eq!(aborted(log, 3, 26), [(1, 0)]);
        assert_eq!(aborted(log, 26, 26), []);
    };
    check(&log);
    check(&rig.restart(log));
    check(&rig.start_one());
}

#[test]
fn a_produce_that_a_marker_overtakes_cannot_open_a_transaction() {
    let mut log = Rig::new().create(0);
    let batch = transactional(1, 0, 0, &["late"]);
    let is_verified = |log: &Log, guard| log.check_verified(batch.header(), guard).is_ok();
    assert!(!is_verified(&log, None));
    let stale = log.begin_verification(batch.header(), TxnProtocol::Classic, NOW).unwrap();
    log.add(marker(1, 0, Abort));
    let fresh = log.begin_verification(batch.header(), TxnProtocol::Classic, NOW).unwrap();
    let error = log.check_verified(batch.header(), Some(&stale)).unwrap_err();
    assert_eq!(error.code(), ErrorCode::InvalidTxnState);
    assert!(is_verified(&log, Some(&fresh)));
    log.add(batch.clone());
    assert!(log.begin_verification(batch.header(), TxnProtocol::Classic, NOW).is_none());
    assert!(is_verified(&log, None));
}

#[test]
fn in_v2_a_verification_outlives_the_markers_of_the_transaction_before() {
    let mut log = Rig::new().create(0);
    log.add(transactional(1, 0, 0, &["first"]));
    let next = transactional(1, 1, 0, &["next"]);
    let guard = log.begin_verification(next.header(), TxnProtocol::V2, NOW);
    log.add(marker(1, 1, Commit));
    assert!(log.check_verified(next.header(), guard.as_ref()).is_ok());
    log.add(marker(1, 2, Abort));
    let error = log.check_verified(next.header(), guard.as_ref()).unwrap_err();
    assert_eq!(error.code(), ErrorCode::InvalidProducerEpoch);
}

#[test]
fn a_batch_cannot_overtake_one_that_is_being_verified() {
    let mut log = Rig::new().create(0);
    let batch = |producer, sequence| transactional(producer, 0, sequence, &["a"]);
    log.begin_verification(batch(1, 4).header(), TxnProtocol::Classic, NOW);
    log.begin_verification(batch(1, 5).header(), TxnProtocol::Classic, NOW);
    assert_eq!(refusal(&mut log, batch(1, 5)), ErrorCode::OutOfOrderSequenceNumber);
    assert_eq!(log.add(batch(1, 4)), 0);
    log.begin_verification(batch(2, 4).header(), TxnProtocol::V2, NOW);
    assert_eq!(refusal(&mut log, batch(2, 4)), ErrorCode::OutOfOrderSequenceNumber);
}

#[test]
fn a_late_batch_that_is_refused_does_not_hold_up_the_producers_next() {
    let mut log = Rig::new().create(0);
    let (fenced, resent) = (transactional(1, 0, 0, &["fenced"]), transactional(1, 1, 0, &["a"]));
    log.add(resent.clone());
    log.begin_verification(fenced.header(), TxnProtocol::Classic, NOW);
    assert_eq!(log.add(transactional(1, 1, 1, &["b"])), 1);
    log.add(marker(1, 1, Commit));
    log.begin_verification(resent.header(), TxnProtocol::Classic, NOW);
    assert_eq!(log.add(transactional(1, 1, 2, &["c"])), 3);
}
