use klamm_protocol::Offset;

use super::rig::{FLUSH, MAX_LAG, Rig, SECOND_RUN, ids};
use crate::event::Event;

#[test]
fn the_watermark_is_the_lowest_end_in_the_isr_once_each_is_known() {
    let mut rig = Rig::leading(&[1, 2, 3], 10, 1);
    rig.fetch(2, 10);
    assert_eq!(rig.high_watermark(), 0);
    rig.fetch(3, 7);
    assert_eq!(rig.high_watermark(), 7);
}

#[test]
fn the_watermark_stops_below_min_isr() {
    assert_eq!(Rig::leading(&[1], 10, 1).high_watermark(), 10);
    assert_eq!(Rig::leading(&[1], 10, 2).high_watermark(), 0);
}

#[test]
fn the_watermark_waits_for_a_follower_until_its_removal_is_stored() {
    let mut rig = Rig::leading(&[1, 2], 10, 1);
    rig.fetch(2, 4);
    rig.now += MAX_LAG * 2;
    assert_eq!(rig.proposed_isr(), Some(ids(&[1])));
    assert_eq!(rig.high_watermark(), 4);
    rig.store_isr(&ids(&[1]));
    assert_eq!(rig.high_watermark(), 10);
}

#[test]
fn the_watermark_waits_for_a_follower_from_the_moment_it_is_proposed() {
    let mut rig = Rig::leading(&[1], 10, 1);
    rig.fetch(2, 10);
    assert_eq!(rig.proposed_isr(), Some(ids(&[1, 2])));
    rig.append(5);
    rig.now += MAX_LAG * 2;
    assert_eq!(rig.proposed_isr(), None, "one change at a time");
    assert_eq!(rig.high_watermark(), 10);
    rig.refuse_proposal();
    assert_eq!(rig.high_watermark(), 15);
}

#[test]
fn the_watermark_waits_for_the_leaders_own_sync() {
    let mut rig = Rig::leading(&[1, 2], 0, 1);
    rig.append_needing(5, FLUSH);
    rig.fetch(2, 5);
    assert_eq!(rig.high_watermark(), 0);
    rig.finish_flush(5);
    assert_eq!(rig.high_watermark(), 5);
}

#[test]
fn the_watermark_does_not_wait_for_a_restarted_follower_that_is_far_behind() {
    for has_fetched in [false, true] {
        let mut rig = Rig::leading(&[1, 2], 10, 1);
        if has_fetched {
            rig.fetch(2, 10);
        }
        rig.set_broker(2, None);
        rig.store_isr(&ids(&[1]));
        rig.append(5);
        rig.set_broker(2, Some(SECOND_RUN));
        rig.fetch_as(2, SECOND_RUN, 0);
        rig.append(5);
        assert_eq!(rig.high_watermark(), 20);
    }
}

#[test]
fn a_follower_takes_its_leaders_offsets_as_far_as_its_own_log_reaches() {
    let mut rig = Rig::new(2, &[1, 2], 10, 1);
    rig.handle(Event::LeaderReported { start_offset: Offset(15), high_watermark: Offset(20) });
    assert_eq!((rig.partition.log().start_offset, rig.high_watermark()), (Offset(10), 10));
    rig.handle(Event::LeaderReported { start_offset: Offset(0), high_watermark: Offset(3) });
    assert_eq!((rig.partition.log().start_offset, rig.high_watermark()), (Offset(10), 10));
}

#[test]
fn a_watermark_that_moves_during_a_write_is_kept() {
    let mut rig = Rig::leading(&[1, 2], 10, 1);
    rig.handle(Event::WriteStarted);
    rig.fetch(2, 10);
    rig.finish_write(5, Default::default());
    assert_eq!(rig.high_watermark(), 10);
}
