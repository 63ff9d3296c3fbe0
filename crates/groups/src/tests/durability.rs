use klamm_protocol::messages::ListGroupsRequest;

use super::rig::*;

#[tokio::test(start_paused = true)]
async fn a_stable_group_moves_to_a_new_coordinator_without_a_rebalance() {
    let rig = Rig::new();
    let [leader, follower] = rig.stable([newcomer(), instance("a")]).await;
    rig.commit(caller(&leader), PLAIN, at("t", 5)).unwrap();
    let before = rig.describe();
    pass(SESSION - MILLISECOND).await;
    let rig = rig.fail_over().await;
    pass(SESSION - MILLISECOND).await;
    assert_eq!((rig.describe(), rig.offset("t")), (before, Some(5)));
    assert_eq!(rig.heartbeat(&leader), Ok(()));
    let assignment = rig.sync(sync_of(&follower)).reply().unwrap().assignment;
    assert_eq!(assignment, follower.member_id.as_bytes());
    pass(MILLISECOND).await;
    assert_eq!(rig.state(), "PreparingRebalance 1");
}

#[tokio::test(start_paused = true)]
async fn a_move_fails_parked_requests_and_forgets_their_rebalance() {
    let rig = Rig::new();
    rig.stable([newcomer()]).await;
    let call = rig.join(newcomer());
    let rig = rig.fail_over().await;
    assert_eq!(error(&call.reply()), Some(NotCoordinator));
    assert_eq!(rig.state(), "Stable 1");
}

#[tokio::test(start_paused = true)]
async fn only_heartbeats_succeed_during_a_load() {
    let rig = Rig::new();
    let [member] = rig.stable([newcomer()]).await;
    rig.log.hold_reads(true);
    rig.groups.lead(0, rig.log.clone());
    assert_eq!(rig.heartbeat(&member), Ok(()));
    assert_eq!(error(&rig.join(newcomer()).reply()), Some(CoordinatorLoadInProgress));
    assert_eq!(rig.fetch("t", Isolation::Stable), Err(CoordinatorLoadInProgress));
    let listed = now(rig.groups.list_groups(&ListGroupsRequest::default()));
    assert_eq!(listed, Err(CoordinatorLoadInProgress));
    rig.groups.resign(0);
    assert_eq!(rig.heartbeat(&member), Err(NotCoordinator));
}

#[tokio::test(start_paused = true)]
async fn a_group_loaded_over_a_lowered_size_limit_sheds_the_last_to_rejoin() {
    let rig = Rig::new();
    let [first, last] = rig.stable([newcomer(), newcomer()]).await;
    let rig = Rig::on(rig.log.successor(), |config| config.group_max_size = 1).loaded().await;
    assert_eq!(rig.heartbeat(&first), Err(RebalanceInProgress));
    let call = rig.join(returning(&first));
    assert_eq!(error(&rig.join(returning(&last)).reply()), Some(GroupMaxSizeReached));
    assert_eq!(call.reply().members.len(), 1);
}
