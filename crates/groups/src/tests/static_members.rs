use super::rig::*;

#[tokio::test(start_paused = true)]
async fn a_restarted_member_takes_over_its_assignment_without_a_rebalance() {
    let rig = Rig::new();
    let [leader, old] = rig.stable([instance("a"), instance("b")]).await;
    let new = rig.join_at(5, instance("b")).reply();
    assert!(new.member_id.starts_with("b-") && new.member_id != old.member_id);
    assert_eq!((new.generation_id, &new.leader), (1, &leader.member_id));
    assert_eq!(rig.sync(sync_of(&new)).reply().unwrap().assignment, old.member_id.as_bytes());
    assert_eq!(rig.heartbeat(&leader), Ok(()));
    assert_eq!(rig.fail_over().await.heartbeat(&new), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn the_earlier_run_of_an_instance_is_fenced() {
    let rig = Rig::new();
    let [old] = rig.stable([instance("a")]).await;
    rig.join(instance("a")).reply();
    let (fenced, name) = (Caller { instance_id: Some("a"), ..caller(&old) }, Some(text("a")));
    assert_eq!(now(rig.groups.heartbeat(fenced)), Err(FencedInstanceId));
    assert_eq!(rig.commit(fenced, PLAIN, at("t", 1)), Err(FencedInstanceId));
    let sync = rig.sync(sync_of(&old).with_group_instance_id(name.clone()));
    assert_eq!(sync.reply(), Err(FencedInstanceId));
    let join = rig.join(returning(&old).with_group_instance_id(name));
    assert_eq!(error(&join.reply()), Some(FencedInstanceId));
}

#[tokio::test(start_paused = true)]
async fn a_restarted_leader_does_not_assign_again() {
    let rig = Rig::new();
    let [first, _] = rig.stable([instance("a"), instance("b")]).await;
    let second = rig.join_at(8, instance("a")).reply();
    assert_eq!((&second.leader, second.members.len()), (&first.member_id, 0));
    assert!(!second.skip_assignment);
    let third = rig.join_at(9, instance("a")).reply();
    assert_eq!((&third.leader, third.members.len()), (&third.member_id, 2));
    assert!(third.skip_assignment);
    assert!(!rig.join_at(9, instance("b")).reply().skip_assignment);
}

#[tokio::test(start_paused = true)]
async fn a_restart_that_changes_the_vote_rebalances() {
    let rig = Rig::new();
    let offer = |names| instance("a").with_protocols(protocols(names, "t"));
    rig.stable([offer(&["range", "sticky"])]).await;
    let reply = rig.join(offer(&["sticky", "range"])).reply();
    assert_eq!((reply.generation_id, reply.protocol_name), (2, Some(text("sticky"))));
}

#[tokio::test(start_paused = true)]
async fn a_restart_during_a_rebalance_fences_the_parked_request() {
    let rig = Rig::new();
    let [leader, old] = rig.joined([instance("a"), instance("b")]).await;
    let sync = rig.sync(sync_of(&old));
    let second = rig.join(instance("b"));
    assert_eq!(sync.reply(), Err(FencedInstanceId));
    let third = rig.join(instance("b"));
    assert_eq!(error(&second.reply()), Some(FencedInstanceId));
    assert_eq!(rig.join(returning(&leader)).reply().members.len(), 2);
    assert_eq!(third.reply().generation_id, 2);
}

#[tokio::test(start_paused = true)]
async fn an_absent_member_keeps_its_place_but_not_the_lead() {
    let rig = Rig::new();
    rig.stable([instance("a")]).await;
    let call = rig.join(newcomer());
    pass(REBALANCE).await;
    let reply = call.reply();
    assert_eq!((&reply.leader, reply.members.len()), (&reply.member_id, 2));
}

#[tokio::test(start_paused = true)]
async fn a_rebalance_that_nobody_joins_lasts_until_the_sessions_expire() {
    let rig = Rig::new();
    let hasty = |name| instance(name).with_rebalance_timeout_ms(1);
    let calls = [hasty("a"), hasty("b")].map(|request| rig.join(request));
    pass(INITIAL_DELAY).await;
    calls.map(Call::reply).iter().for_each(|member| drop(rig.sync(sync_of(member))));
    rig.leave("", Some("b")).unwrap();
    pass(SESSION - MILLISECOND).await;
    assert_eq!(rig.state(), "PreparingRebalance 1");
    pass(MILLISECOND).await;
    assert_eq!(rig.state(), "Empty 0");
}

#[tokio::test(start_paused = true)]
async fn a_restart_that_cannot_be_stored_leaves_the_old_member_to_time_out() {
    let rig = Rig::new();
    let [old] = rig.stable([instance("a")]).await;
    rig.log.refuse_appends(Some(NotEnoughReplicas));
    assert_eq!(error(&rig.join(instance("a")).reply()), Some(CoordinatorNotAvailable));
    assert_eq!(rig.describe().unwrap().members[0].member_id, old.member_id);
    pass(SESSION).await;
    assert_eq!(rig.state(), "Empty 0");
}
