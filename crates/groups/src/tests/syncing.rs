use super::rig::*;

#[tokio::test(start_paused = true)]
async fn each_member_gets_its_part_once_the_assignment_is_committed() {
    let rig = Rig::new();
    let [leader, early, late] = rig.joined([newcomer(), newcomer(), newcomer()]).await;
    let mut early_call = rig.sync(sync_of(&early));
    assert!(early_call.is_parked());
    rig.log.hold_commits(true);
    let mut calls = [rig.sync(sync_of(&leader)), early_call, rig.sync(sync_of(&late))];
    assert!(calls.iter_mut().all(Call::is_parked));
    rig.log.hold_commits(false);
    for (call, member) in calls.into_iter().zip([leader, early, late]) {
        let reply = call.reply().unwrap();
        assert_eq!(reply.assignment, member.member_id.as_bytes());
        assert_eq!(reply.protocol_name, Some(text("range")));
    }
    assert_eq!(rig.state(), "Stable 3");
}

#[tokio::test(start_paused = true)]
async fn a_member_that_the_leader_forgot_gets_nothing() {
    let rig = Rig::new();
    let [leader, follower] = rig.joined([newcomer(), newcomer()]).await;
    rig.sync(sync_of(&leader).with_assignments(Vec::new())).reply().unwrap();
    assert!(rig.sync(sync_of(&follower)).reply().unwrap().assignment.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_sync_must_name_its_member_generation_and_protocol() {
    let rig = Rig::new();
    let [leader] = rig.joined([newcomer()]).await;
    let sync = || sync_of(&leader);
    for (request, code) in [
        (sync().with_group_id(text("").into()), InvalidGroupId),
        (sync().with_group_id(text("other").into()), UnknownMemberId),
        (sync().with_member_id(text("stranger")), UnknownMemberId),
        (sync().with_generation_id(2), IllegalGeneration),
        (sync().with_protocol_type(Some(text("connect"))), InconsistentGroupProtocol),
        (sync().with_protocol_name(Some(text("sticky"))), InconsistentGroupProtocol),
    ] {
        assert_eq!(rig.sync(request).reply(), Err(code));
    }
    assert_eq!(rig.state(), "CompletingRebalance 1");
}

#[tokio::test(start_paused = true)]
async fn a_new_member_interrupts_the_sync_phase() {
    let rig = Rig::new();
    let [leader, follower] = rig.joined([newcomer(), newcomer()]).await;
    let waiting = rig.sync(sync_of(&follower));
    rig.join(newcomer());
    assert_eq!(waiting.reply(), Err(RebalanceInProgress));
    assert_eq!(rig.sync(sync_of(&leader)).reply(), Err(RebalanceInProgress));
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_never_assigns_is_removed() {
    let rig = Rig::new();
    let [leader, follower] = rig.joined([newcomer(), newcomer()]).await;
    let waiting = rig.sync(sync_of(&follower));
    pass(REBALANCE - MILLISECOND).await;
    assert_eq!(rig.heartbeat(&leader), Ok(()));
    pass(MILLISECOND).await;
    assert_eq!(waiting.reply(), Err(RebalanceInProgress));
    assert_eq!(rig.join(returning(&follower)).reply().leader, follower.member_id);
}

#[tokio::test(start_paused = true)]
async fn a_follower_that_never_collects_its_assignment_is_removed() {
    let rig = Rig::new();
    let [leader, follower] = rig.joined([newcomer(), newcomer()]).await;
    rig.sync(sync_of(&leader)).reply().unwrap();
    pass(REBALANCE).await;
    assert_eq!(rig.heartbeat(&follower), Err(UnknownMemberId));
    assert_eq!(rig.heartbeat(&leader), Err(RebalanceInProgress));
}

#[tokio::test(start_paused = true)]
async fn an_assignment_that_cannot_be_stored_starts_another_rebalance() {
    let rig = Rig::new();
    let [leader, follower] = rig.joined([newcomer(), newcomer()]).await;
    let waiting = rig.sync(sync_of(&follower));
    rig.log.refuse_appends(Some(NotEnoughReplicas));
    assert_eq!(rig.sync(sync_of(&leader)).reply(), Err(CoordinatorNotAvailable));
    assert_eq!(waiting.reply(), Err(CoordinatorNotAvailable));
    assert_eq!(rig.state(), "PreparingRebalance 2");
}

#[tokio::test(start_paused = true)]
async fn subscriptions_are_described_only_while_the_group_is_stable() {
    let rig = Rig::new();
    let [leader] = rig.joined([newcomer()]).await;
    let group = rig.describe().unwrap();
    assert!(group.protocol_data.is_empty() && group.members[0].member_metadata.is_empty());
    rig.sync(sync_of(&leader));
    let group = rig.describe().unwrap();
    let member = &group.members[0];
    assert_eq!((&*group.protocol_type, &*group.protocol_data), ("consumer", "range"));
    assert_eq!((&*member.client_id, &*member.client_host), ("app", "/::1"));
    assert_eq!(member.member_metadata, subscription("t"));
    assert_eq!(member.member_assignment, leader.member_id.as_bytes());
}
