use klamm_protocol::{BrokerId, LeaderEpoch, Offset};

use super::rig::Rig;
use crate::event::Event;
use crate::role::{Refusal, Role};
use crate::waiters::Until;

#[test]
fn a_request_for_another_epoch_is_told_who_is_behind() {
    let mut rig = Rig::leading(&[1], 0, 1);
    rig.elect(1, &[1]);
    let refusal = |epoch| rig.partition.leader(Some(LeaderEpoch(epoch))).err();
    assert_eq!(refusal(0), Some(Refusal::FencedLeaderEpoch));
    assert_eq!(refusal(1), None);
    assert_eq!(refusal(2), Some(Refusal::UnknownLeaderEpoch));
}

#[test]
fn only_a_leader_appends_and_below_min_isr_only_what_need_not_commit() {
    let mut rig = Rig::leading(&[1], 0, 2);
    assert_eq!(rig.partition.check_append(Until::Durable), Ok(LeaderEpoch(0)));
    assert_eq!(rig.partition.check_append(Until::Committed), Err(Refusal::NotEnoughReplicas));
    rig.elect(2, &[2]);
    assert_eq!(rig.partition.role(), Role::Follower(BrokerId(2), LeaderEpoch(1)));
    assert_eq!(rig.partition.check_append(Until::Durable), Err(Refusal::NotLeaderOrFollower));
}

#[test]
fn an_epoch_starts_where_the_write_that_was_under_way_ends() {
    for records in [5, -5] {
        let mut rig = Rig::new(2, &[1, 2], 10, 1);
        rig.handle(Event::WriteStarted);
        rig.elect(1, &[1]);
        assert_eq!(rig.partition.role(), Role::Leader(LeaderEpoch(1)));
        assert_eq!((rig.high_watermark(), rig.epochs_begun.len()), (0, 0));
        rig.finish_write(records, Default::default());
        assert_eq!(rig.partition.leader(None).unwrap().epoch_start(), Offset(10 + records));
        assert_eq!(rig.epochs_begun, [LeaderEpoch(1)]);
        assert_eq!(rig.high_watermark(), 10 + records);
    }
}

#[test]
fn work_for_a_role_is_refused_even_if_the_role_comes_back() {
    let mut rig = Rig::leading(&[1], 0, 1);
    let role_id = rig.partition.role_id();
    rig.assign();
    assert_eq!(rig.partition.check_role(role_id), Ok(()));
    rig.handle(Event::Unassigned);
    rig.assign();
    assert_eq!(rig.partition.check_role(role_id), Err(Refusal::NotLeaderOrFollower));
}
