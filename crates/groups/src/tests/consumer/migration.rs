use bytes::{BufMut, Bytes};
use kafka_protocol::protocol::Encodable;
use klamm_protocol::decode;
use klamm_protocol::messages::consumer_protocol_assignment::TopicPartition;
use klamm_protocol::messages::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, JoinGroupRequest, JoinGroupResponse,
};

use super::*;

fn embed(message: &impl Encodable) -> Bytes {
    let mut bytes = Vec::new();
    bytes.put_i16(1);
    message.encode(&mut bytes, 1).unwrap();
    bytes.into()
}

/// Of an eager consumer, which owns nothing when it joins.
fn eager(mut request: JoinGroupRequest) -> JoinGroupRequest {
    let topics = vec![text("t")];
    request.protocols[0].metadata =
        embed(&ConsumerProtocolSubscription::default().with_topics(topics));
    request
}

/// A classic group whose one member has all of topic "t".
async fn classic(rig: &Rig, user_data: Option<Bytes>) -> JoinGroupResponse {
    let [member] = rig.joined([eager(newcomer())]).await;
    let all = TopicPartition::default().with_topic(text("t").into());
    let assignment = ConsumerProtocolAssignment::default()
        .with_assigned_partitions(vec![all.with_partitions((0..6).collect())])
        .with_user_data(user_data);
    let mut sync = sync_of(&member);
    sync.assignments[0].assignment = embed(&assignment);
    rig.sync(sync).reply().unwrap();
    member
}

fn share(rig: &Rig, member: &JoinGroupResponse) -> usize {
    let bytes = rig.sync(sync_of(member)).reply().unwrap().assignment;
    let assignment: ConsumerProtocolAssignment = decode(bytes.slice(2..), 1).unwrap();
    assignment.assigned_partitions.iter().map(|topic| topic.partitions.len()).sum()
}

async fn mixed() -> (Rig, JoinGroupResponse, Consumer) {
    let rig = Rig::new().with_topics(&[('t', 6)]);
    let (old, mut new) = (classic(&rig, None).await, Consumer::of("new", "t"));
    rig.commit(caller(&old), PLAIN, at("t", 5)).unwrap();
    new.beat(&rig).await.unwrap();
    assert_eq!((new.assigned.len(), rig.heartbeat(&old)), (0, Err(RebalanceInProgress)));
    let rig = rig.fail_over().await;
    let old = rig.join(eager(returning(&old))).reply();
    new.beat(&rig).await.unwrap();
    assert_eq!((share(&rig, &old), new.assigned.len(), rig.heartbeat(&old)), (3, 3, Ok(())));
    (rig, old, new)
}

#[tokio::test(start_paused = true)]
async fn a_group_is_upgraded_by_its_first_new_member_and_downgraded_by_its_last() {
    let (rig, old, new) = mixed().await;
    assert_eq!(rig.consumer_state(), "Stable 2");
    new.leave(&rig, -1).await.unwrap();
    pass(Duration::ZERO).await;
    assert_eq!(rig.state(), "PreparingRebalance 1");
    assert_eq!((rig.heartbeat(&old), rig.offset("t")), (Err(RebalanceInProgress), Some(5)));
    let old = rig.join(eager(returning(&old))).reply();
    assert_eq!(old.leader, old.member_id);
}

#[tokio::test(start_paused = true)]
async fn a_failover_just_after_a_downgrade_still_frees_the_leavers_partitions() {
    let (rig, old, new) = mixed().await;
    new.leave(&rig, -1).await.unwrap();
    let rig = rig.fail_over().await;
    pass(SESSION - MILLISECOND).await;
    rig.heartbeat(&old).unwrap();
    pass(MILLISECOND).await;
    assert_eq!(rig.heartbeat(&old), Err(RebalanceInProgress));
}

#[tokio::test(start_paused = true)]
async fn a_classic_member_that_does_not_join_again_is_removed() {
    let (rig, old, _) = mixed().await;
    Consumer::of("third", "t").beat(&rig).await.unwrap();
    assert_eq!(rig.heartbeat(&old), Err(RebalanceInProgress));
    pass(REBALANCE).await;
    assert_eq!(rig.heartbeat(&old), Err(UnknownMemberId));
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_sends_parked_members_back() {
    let rig = Rig::new().with_topics(&[('t', 6)]);
    let parked = rig.join(eager(newcomer()));
    Consumer::of("new", "t").beat(&rig).await.unwrap();
    let refused = parked.reply();
    assert_eq!(error(&refused), Some(RebalanceInProgress));
    assert_eq!(share(&rig, &rig.join(eager(returning(&refused))).reply()), 3);
}

#[tokio::test(start_paused = true)]
async fn a_custom_assignor_or_the_policy_prevents_an_upgrade() {
    let disabled = Rig::with(|config| config.group_consumer_migration_policy.upgrades = false);
    for (rig, user_data) in [(Rig::new(), Some("tasks".into())), (disabled, None)] {
        let old = classic(&rig, user_data).await;
        assert_eq!(Consumer::of("new", "t").beat(&rig).await, Err(GroupIdNotFound));
        assert_eq!(rig.heartbeat(&old), Ok(()));
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_group_takes_any_protocol_and_keeps_its_offsets() {
    let (rig, [member]) = stable().await;
    rig.commit(member.caller(), PLAIN, at("t", 5)).unwrap();
    member.leave(&rig, -1).await.unwrap();
    rig.stable([newcomer().with_protocol_type(text("connect"))]).await;
    let rig = rig.fail_over().await;
    assert_eq!((rig.state().as_str(), rig.offset("t")), ("Stable 1", Some(5)));
}

#[tokio::test(start_paused = true)]
async fn a_classic_member_id_that_no_record_can_hold_is_unknown() {
    let (rig, [_]) = stable().await;
    let join = eager(newcomer()).with_member_id(text(&"m".repeat(40_000)));
    assert_eq!(error(&rig.join(join).reply()), Some(UnknownMemberId));
}

#[tokio::test(start_paused = true)]
async fn a_member_that_returns_after_a_refused_downgrade_stays() {
    let (rig, _, new) = mixed().await;
    rig.log.refuse_appends(Some(NotEnoughReplicas));
    assert_eq!(new.leave(&rig, -1).await, Err(CoordinatorNotAvailable));
    pass(Duration::ZERO).await;
    rig.log.refuse_appends(None);
    let mut new = Consumer::of("new", "t");
    new.beat(&rig).await.unwrap();
    pass(Duration::from_secs(1)).await;
    assert_eq!((new.beat(&rig).await, new.assigned.len()), (Ok(()), 3));
}
