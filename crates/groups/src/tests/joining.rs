use std::sync::Arc;

use klamm_protocol::messages::ListGroupsRequest;

use super::rig::*;
use crate::memory::MemberMemory;

#[tokio::test(start_paused = true)]
async fn the_first_member_leads_after_the_initial_delay() {
    let rig = Rig::new();
    let mut call = rig.join_at(0, newcomer().with_rebalance_timeout_ms(-1));
    pass(INITIAL_DELAY - MILLISECOND).await;
    assert!(call.is_parked());
    assert_eq!(rig.state(), "PreparingRebalance 1");
    pass(MILLISECOND).await;
    let reply = call.reply();
    assert_eq!((error(&reply), reply.generation_id), (None, 1));
    assert_eq!(reply.protocol_name, Some(text("range")));
    assert!(reply.member_id.starts_with("app-") && reply.leader == reply.member_id);
    assert_eq!(reply.members[0].metadata, subscription("t"));
    assert_eq!(rig.state(), "CompletingRebalance 1");
}

#[tokio::test(start_paused = true)]
async fn arrivals_extend_the_initial_delay_up_to_the_rebalance_timeout() {
    let rig = Rig::new();
    let mut first = rig.join(newcomer());
    for _ in 0..8 {
        assert!(first.is_parked());
        rig.join(newcomer());
        pass(REBALANCE / 8).await;
    }
    assert_eq!(first.reply().members.len(), 9);
}

#[tokio::test(start_paused = true)]
async fn only_the_leader_learns_the_members() {
    let [leader, follower] = Rig::new().joined([newcomer(), newcomer()]).await;
    assert_eq!((leader.members.len(), follower.members.len()), (2, 0));
    assert_eq!(follower.leader, leader.member_id);
}

#[tokio::test(start_paused = true)]
async fn from_version_4_a_member_is_first_told_its_id() {
    let rig = Rig::new();
    let pending = rig.join_at(4, newcomer()).reply();
    assert_eq!((error(&pending), pending.generation_id), (Some(MemberIdRequired), -1));
    assert_eq!(rig.state(), "Empty 0");
    let call = rig.join_at(4, returning(&pending));
    pass(INITIAL_DELAY).await;
    assert_eq!(call.reply().leader, pending.member_id);
}

#[tokio::test(start_paused = true)]
async fn a_pending_member_holds_up_a_rebalance_until_its_id_expires() {
    let rig = Rig::new();
    let [member] = rig.stable([newcomer()]).await;
    let pending = rig.join_at(4, newcomer().with_session_timeout_ms(6000)).reply();
    assert_eq!(rig.heartbeat(&member), Ok(()));
    let mut call = rig.join(returning(&member));
    pass(5999 * MILLISECOND).await;
    assert!(call.is_parked());
    pass(MILLISECOND).await;
    assert_eq!(call.reply().generation_id, 2);
    assert_eq!(error(&rig.join_at(4, returning(&pending)).reply()), Some(UnknownMemberId));
}

#[tokio::test(start_paused = true)]
async fn a_rebalance_ends_as_soon_as_every_member_has_rejoined() {
    let rig = Rig::new();
    let [leader] = rig.stable([newcomer()]).await;
    let mut second = rig.join(newcomer());
    assert!(second.is_parked());
    assert_eq!(rig.heartbeat(&leader), Err(RebalanceInProgress));
    let again = rig.join(returning(&leader)).reply();
    assert_eq!((again.generation_id, again.members.len()), (2, 2));
    assert_eq!(second.reply().leader, leader.member_id);
}

#[tokio::test(start_paused = true)]
async fn a_member_that_heartbeats_but_does_not_rejoin_is_left_out() {
    let rig = Rig::new();
    let [leader] = rig.stable([newcomer()]).await;
    let mut second = rig.join(newcomer());
    pass(REBALANCE - MILLISECOND).await;
    assert_eq!(rig.heartbeat(&leader), Err(RebalanceInProgress));
    assert!(second.is_parked());
    pass(MILLISECOND).await;
    let second = second.reply();
    assert_eq!((&second.leader, second.members.len()), (&second.member_id, 1));
    assert_eq!(rig.heartbeat(&leader), Err(UnknownMemberId));
}

#[tokio::test(start_paused = true)]
async fn a_stable_group_rebalances_for_its_leader_or_a_changed_subscription() {
    for (rejoiner, topic, state) in
        [(1, "t", "Stable 2"), (1, "u", "PreparingRebalance 2"), (0, "t", "PreparingRebalance 2")]
    {
        let rig = Rig::new();
        let members = rig.stable([newcomer(), newcomer()]).await;
        let request = returning(&members[rejoiner]).with_protocols(protocols(&["range"], topic));
        assert_eq!(rig.join(request).is_parked(), state != "Stable 2");
        assert_eq!(rig.state(), state);
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_lost_its_reply_gets_the_same_one() {
    let rig = Rig::new();
    let [leader, _] = rig.joined([newcomer(), newcomer()]).await;
    assert_eq!(rig.join(returning(&leader)).reply(), leader);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_join_takes_the_place_of_the_parked_one() {
    let rig = Rig::new();
    let [leader, follower] = rig.stable([newcomer(), newcomer()]).await;
    let (first, second) = (rig.join(returning(&leader)), rig.join(returning(&leader)));
    assert_eq!(error(&first.reply()), Some(RebalanceInProgress));
    rig.join(returning(&follower));
    assert_eq!(second.reply().generation_id, 2);
}

#[tokio::test(start_paused = true)]
async fn members_vote_among_the_protocols_that_all_support() {
    let offer = |names| newcomer().with_protocols(protocols(names, "t"));
    let [leader, ..] = Rig::new()
        .joined([
            offer(&["mine", "range", "range", "sticky"]),
            offer(&["mine", "sticky", "range"]),
            offer(&["sticky", "range"]),
        ])
        .await;
    assert_eq!(leader.protocol_name, Some(text("sticky")));
}

#[tokio::test(start_paused = true)]
async fn an_invalid_join_is_refused_and_disturbs_nobody() {
    let rig = Rig::new();
    let [member] = rig.stable([newcomer()]).await;
    let elsewhere = || newcomer().with_group_id(text("other").into());
    for (request, code) in [
        (newcomer().with_group_id(text("").into()), InvalidGroupId),
        (newcomer().with_session_timeout_ms(5999), InvalidSessionTimeout),
        (newcomer().with_session_timeout_ms(1_800_001), InvalidSessionTimeout),
        (newcomer().with_session_timeout_ms(-1), InvalidSessionTimeout),
        (newcomer().with_protocol_type(text("connect")), InconsistentGroupProtocol),
        (newcomer().with_protocols(protocols(&["sticky"], "t")), InconsistentGroupProtocol),
        (newcomer().with_member_id(text("stranger")), UnknownMemberId),
        (instance(&"x".repeat(32_767)), InvalidRequest),
        (elsewhere().with_member_id(text("stranger")), UnknownMemberId),
        (elsewhere().with_protocols(Vec::new()), InconsistentGroupProtocol),
        (elsewhere().with_protocol_type(text("")), InconsistentGroupProtocol),
    ] {
        assert_eq!(error(&rig.join(request).reply()), Some(code));
    }
    assert_eq!(rig.heartbeat(&member), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_full_group_takes_no_new_member() {
    let rig = Rig::with(|config| config.group_max_size = 2);
    let [first, second, third] = rig.joined([newcomer(), instance("b"), newcomer()]).await;
    assert_eq!([&first, &second, &third].map(error), [None, None, Some(GroupMaxSizeReached)]);
    rig.sync(sync_of(&first));
    assert_eq!(error(&rig.join(newcomer()).reply()), Some(GroupMaxSizeReached));
    assert_eq!(error(&rig.join(instance("b")).reply()), None);
    assert_eq!(rig.state(), "Stable 2");
}

#[tokio::test(start_paused = true)]
async fn members_hold_bounded_memory_and_give_it_back() {
    let mut rig = Rig::new();
    Arc::get_mut(&mut rig.groups).unwrap().member_memory = MemberMemory::new(10_000);
    let large = || newcomer().with_protocols(protocols(&["range"], &"t".repeat(6000)));
    assert_eq!(error(&rig.join_at(4, large()).reply()), Some(MemberIdRequired));
    assert_eq!(error(&rig.join(large()).reply()), Some(CoordinatorNotAvailable));
    pass(SESSION).await;
    let [member] = rig.stable([large()]).await;
    assert_eq!(error(&rig.join(large()).reply()), Some(CoordinatorNotAvailable));
    rig.leave(&member.member_id, None).unwrap();
    assert!(rig.join(large()).is_parked());
}

#[tokio::test(start_paused = true)]
async fn groups_are_listed_by_state_and_type_in_any_letter_case() {
    let rig = Rig::new();
    rig.stable([newcomer()]).await;
    rig.commit(Caller { group_id: "a", ..OUTSIDER }, PLAIN, at("t", 1)).unwrap();
    let list = |states: &[&str], types: &[&str]| {
        let request = ListGroupsRequest::default()
            .with_states_filter(states.iter().copied().map(text).collect())
            .with_types_filter(types.iter().copied().map(text).collect());
        let groups = now(rig.groups.list_groups(&request)).unwrap().into_iter();
        groups.map(|it| format!("{}:{}", it.group_id.0, it.protocol_type)).collect::<Vec<_>>()
    };
    assert_eq!(list(&[], &[]), ["a:", "g:consumer"]);
    assert_eq!(list(&[" STABLE", "Dead"], &["Classic"]), ["g:consumer"]);
    assert!(list(&[], &["consumer"]).is_empty());
}
