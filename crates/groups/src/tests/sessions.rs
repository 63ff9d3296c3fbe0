use std::time::Duration;

use klamm_protocol::messages::leave_group_request::MemberIdentity;

use super::rig::*;

#[tokio::test(start_paused = true)]
async fn heartbeats_and_commits_keep_a_member_and_silence_removes_it() {
    let rig = Rig::new();
    let [beating, committing, _silent] = rig.stable([newcomer(), newcomer(), newcomer()]).await;
    pass(SESSION - MILLISECOND).await;
    assert_eq!(rig.heartbeat(&beating), Ok(()));
    assert_eq!(rig.commit(caller(&committing), PLAIN, at("t", 1)), Ok(()));
    assert_eq!(rig.state(), "Stable 3");
    pass(MILLISECOND).await;
    assert_eq!(rig.state(), "PreparingRebalance 2");
    assert_eq!(rig.heartbeat(&beating), Err(RebalanceInProgress));
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_must_name_its_member_and_generation() {
    let rig = Rig::new();
    let [member] = rig.joined([newcomer()]).await;
    let own = caller(&member);
    for (caller, outcome) in [
        (own, Ok(())),
        (Caller { group_id: "", ..own }, Err(InvalidGroupId)),
        (Caller { group_id: "other", ..own }, Err(UnknownMemberId)),
        (Caller { member_id: "stranger", ..own }, Err(UnknownMemberId)),
        (Caller { instance_id: Some("stranger"), ..own }, Err(UnknownMemberId)),
        (Caller { generation: 0, ..own }, Err(IllegalGeneration)),
    ] {
        assert_eq!(now(rig.groups.heartbeat(caller)), outcome);
    }
}

#[tokio::test(start_paused = true)]
async fn a_parked_member_outlives_its_session_but_a_new_one_only_by_five_minutes() {
    let rig = Rig::new();
    let slow = newcomer().with_session_timeout_ms(600_000).with_rebalance_timeout_ms(600_000);
    let [leader, slow] = rig.stable([newcomer(), slow]).await;
    let (old, mut new) = (rig.join(returning(&leader)), rig.join(newcomer()));
    pass(Duration::from_mins(5) - MILLISECOND).await;
    assert!(new.is_parked());
    pass(MILLISECOND).await;
    assert_eq!(error(&new.reply()), Some(UnknownMemberId));
    rig.join(returning(&slow));
    assert_eq!(old.reply().members.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_last_member_to_go_leaves_an_empty_generation() {
    let rig = Rig::new();
    let [member] = rig.stable([newcomer()]).await;
    assert_eq!(rig.leave(&member.member_id, None), Ok(()));
    assert_eq!(rig.state(), "Empty 0");
    let [next] = rig.joined([newcomer().with_protocol_type(text("connect"))]).await;
    assert_eq!((next.generation_id, next.protocol_type), (3, Some(text("connect"))));
}

#[tokio::test(start_paused = true)]
async fn a_leaver_no_longer_holds_up_a_rebalance() {
    let rig = Rig::new();
    let [leader, follower] = rig.stable([newcomer(), newcomer()]).await;
    let pending = rig.join_at(4, newcomer()).reply();
    let mut call = rig.join(returning(&leader));
    rig.leave(&follower.member_id, None).unwrap();
    assert!(call.is_parked());
    rig.leave(&pending.member_id, None).unwrap();
    assert_eq!(call.reply().members.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_leavers_parked_request_is_answered() {
    let rig = Rig::new();
    let [leader, follower, _] = rig.joined([newcomer(), newcomer(), newcomer()]).await;
    let sync = rig.sync(sync_of(&follower));
    rig.leave(&follower.member_id, None).unwrap();
    assert_eq!(sync.reply(), Err(UnknownMemberId));
    let join = rig.join(returning(&leader));
    rig.leave(&leader.member_id, None).unwrap();
    assert_eq!(error(&join.reply()), Some(UnknownMemberId));
}

#[tokio::test(start_paused = true)]
async fn each_member_of_a_batch_leaves_or_fails_by_itself() {
    let rig = Rig::new();
    let [dynamic, ..] = rig.stable([newcomer(), instance("a"), instance("b")]).await;
    let leavers = [(&*dynamic.member_id, None), ("", Some("a")), ("old", Some("b")), ("", None)];
    let leavers = leavers.map(|(id, instance)| {
        MemberIdentity::default()
            .with_member_id(text(id))
            .with_group_instance_id(instance.map(text))
    });
    let outcomes = now(rig.groups.leave("g", &leavers)).unwrap();
    assert_eq!(outcomes, [Ok(()), Ok(()), Err(FencedInstanceId), Err(UnknownMemberId)]);
    assert_eq!(rig.state(), "PreparingRebalance 1");
    assert_eq!(now(rig.groups.leave("other", &leavers)).unwrap(), [Err(UnknownMemberId); 4]);
}
