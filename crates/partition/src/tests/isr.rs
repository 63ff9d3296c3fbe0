use klamm_protocol::BrokerId;

use super::rig::{MAX_LAG, Rig, SECOND_RUN, ids};
use crate::event::Event;

#[test]
fn an_idle_follower_lags_only_from_the_next_append() {
    let mut rig = Rig::leading(&[1, 2], 10, 1);
    rig.fetch(2, 10);
    rig.now += MAX_LAG * 5;
    assert_eq!(rig.proposed_isr(), None);
    rig.append(1);
    rig.now += MAX_LAG;
    assert_eq!(rig.proposed_isr(), None);
    rig.now += MAX_LAG;
    assert_eq!(rig.proposed_isr(), Some(ids(&[1])));
}

#[test]
fn followers_do_not_lag_while_their_leaders_write_is_stalled() {
    let mut rig = Rig::leading(&[1, 2], 10, 1);
    rig.fetch(2, 10);
    rig.append(1);
    rig.handle(Event::WriteStarted);
    rig.now += MAX_LAG * 5;
    assert_eq!(rig.proposed_isr(), None);
    rig.finish_write(1, Default::default());
    assert_eq!(rig.proposed_isr(), None);
    rig.now += MAX_LAG;
    assert_eq!(rig.proposed_isr(), Some(ids(&[1])));
}

#[test]
fn a_follower_that_is_always_one_fetch_behind_stays_in_sync() {
    let mut rig = Rig::leading(&[1, 2], 0, 1);
    for offset in 0..20 {
        rig.append(1);
        rig.fetch(2, offset);
        rig.now += MAX_LAG / 4;
        assert_eq!(rig.proposed_isr(), None);
    }
}

#[test]
fn joining_needs_the_start_of_the_epoch_as_well_as_the_watermark() {
    let mut rig = Rig::leading(&[1, 2], 10, 1);
    rig.append(1);
    rig.fetch(3, 9);
    assert_eq!((rig.high_watermark(), rig.proposed_isr()), (0, None));
    rig.fetch(3, 11);
    assert_eq!(rig.proposed_isr(), Some(ids(&[1, 2, 3])));
}

#[test]
fn a_follower_joins_a_lone_leader_under_steady_writes() {
    let mut rig = Rig::leading(&[1], 0, 1);
    let has_joined = (0..10).any(|offset| {
        rig.append(1);
        rig.fetch(2, offset);
        rig.proposed_isr().is_some()
    });
    assert!(has_joined);
}

#[test]
fn only_the_incarnation_that_caught_up_is_admitted() {
    let mut rig = Rig::leading(&[1], 10, 1);
    rig.set_broker(2, Some(SECOND_RUN));
    rig.fetch(2, 10);
    assert_eq!(rig.proposed_isr(), None);
    rig.fetch_as(2, SECOND_RUN, 0);
    rig.fetch(2, 10);
    assert_eq!(rig.proposed_isr(), None);
    rig.fetch_as(2, SECOND_RUN, 10);
    assert_eq!(rig.proposal.unwrap().joining, [(BrokerId(2), SECOND_RUN)]);
}

#[test]
fn a_follower_that_the_controller_has_removed_is_not_proposed_while_it_is_down() {
    let mut rig = Rig::leading(&[1, 2], 10, 1);
    rig.fetch(2, 10);
    rig.set_broker(2, None);
    rig.store_isr(&ids(&[1]));
    assert_eq!(rig.proposed_isr(), None);
}
