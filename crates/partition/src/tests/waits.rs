use klamm_protocol::{BrokerId, Offset};

use super::rig::{FIRST_RUN, FLUSH, JOURNAL, Rig, ids};
use crate::event::Event;
use crate::follower::FollowerFetch;
use crate::role::Refusal;
use crate::waiters::Until;

#[test]
fn each_wait_ends_when_the_watermark_reaches_its_offset() {
    let mut rig = Rig::leading(&[1, 2], 10, 2);
    let (late, early) = (rig.wait(Until::Committed, 10), rig.wait(Until::Committed, 4));
    rig.fetch(2, 9);
    assert_eq!((rig.answer(early), rig.answer(late)), (Some(Ok(9)), None));
    rig.fetch(2, 10);
    assert_eq!(rig.answer(late), Some(Ok(10)));
}

#[test]
fn a_wait_outlasts_a_follower_that_leaves_the_isr() {
    let mut rig = Rig::leading(&[1, 2, 3], 10, 2);
    let wait = rig.wait(Until::Committed, 10);
    rig.set_broker(3, None);
    rig.store_isr(&ids(&[1, 2]));
    assert_eq!(rig.answer(wait), None);
    rig.fetch(2, 10);
    assert_eq!(rig.answer(wait), Some(Ok(10)));
}

#[test]
fn a_wait_fails_below_min_isr_unless_its_offset_is_committed_already() {
    let mut rig = Rig::leading(&[1, 2], 10, 2);
    rig.fetch(2, 5);
    let wait = rig.wait(Until::Committed, 10);
    rig.set_broker(2, None);
    rig.store_isr(&ids(&[1]));
    assert_eq!(rig.answer(wait), Some(Err(Refusal::NotEnoughReplicasAfterAppend)));
    let duplicate = rig.wait(Until::Committed, 5);
    assert_eq!(rig.answer(duplicate), Some(Ok(5)));
}

#[test]
fn a_wait_fails_when_its_epoch_ends() {
    let mut rig = Rig::leading(&[1, 2], 10, 1);
    let wait = rig.wait(Until::Committed, 10);
    rig.elect(1, &[1]);
    assert_eq!(rig.answer(wait), Some(Err(Refusal::NotLeaderOrFollower)));
}

#[test]
fn writes_that_come_during_a_flush_share_the_next() {
    let mut rig = Rig::leading(&[1], 0, 1);
    rig.append_needing(1, FLUSH);
    let first = rig.wait(Until::Durable, 1);
    rig.append_needing(1, FLUSH);
    rig.append_needing(1, FLUSH);
    let last = rig.wait(Until::Durable, 3);
    assert_eq!((rig.flushes, rig.answer(first)), (1, None));
    rig.finish_flush(1);
    assert_eq!((rig.flushes, rig.answer(first), rig.answer(last)), (2, Some(Ok(1)), None));
    rig.finish_flush(3);
    assert_eq!((rig.flushes, rig.answer(last)), (2, Some(Ok(3))));
}

#[test]
fn a_failed_sync_acknowledges_nothing() {
    let failed_flush = Event::FlushFinished { recovery_point: None };
    for (syncs, failure) in [(FLUSH, failed_flush), (JOURNAL, Event::JournalFailed)] {
        let mut rig = Rig::leading(&[1], 0, 1);
        rig.append_needing(1, syncs);
        let waits = [rig.wait(Until::Durable, 1), rig.wait(Until::Committed, 1)];
        rig.handle(failure);
        assert_eq!(waits.map(|wait| rig.answer(wait)), [Some(Err(Refusal::SyncFailed)); 2]);
        assert_eq!(rig.high_watermark(), 0);
    }
}

#[test]
fn a_journaled_write_counts_only_after_the_flush_of_an_earlier_one() {
    let mut rig = Rig::leading(&[1], 0, 1);
    rig.append_needing(5, FLUSH);
    rig.append_needing(1, JOURNAL);
    rig.sync_journal();
    assert_eq!(rig.high_watermark(), 0);
    rig.finish_flush(5);
    assert_eq!(rig.high_watermark(), 6);
}

#[test]
fn a_sync_from_before_a_truncation_does_not_count_for_the_records_after_it() {
    let mut rig = Rig::new(2, &[1, 2], 0, 1);
    rig.append_needing(5, JOURNAL);
    rig.append(-3);
    rig.append_needing(2, JOURNAL);
    let wait = rig.wait(Until::Durable, 4);
    rig.sync_journal();
    assert_eq!(rig.answer(wait), None);
    rig.sync_journal();
    assert_eq!(rig.answer(wait), Some(Ok(4)));
}

#[test]
fn a_deletion_waits_for_the_followers_that_are_up() {
    let mut rig = Rig::leading(&[1], 10, 1);
    rig.handle(Event::RecordsDeleted { before: Offset(6) });
    let wait = rig.wait(Until::Deleted, 6);
    rig.handle(Event::FollowerFetched(FollowerFetch {
        id: BrokerId(2),
        incarnation: Some(FIRST_RUN),
        start_offset: Offset(6),
        end_offset: Offset(10),
    }));
    assert_eq!(rig.answer(wait), None);
    rig.set_broker(3, None);
    assert_eq!(rig.answer(wait), Some(Ok(6)));
}
