use super::*;

#[tokio::test(start_paused = true)]
async fn a_partition_is_given_only_after_its_owner_has_revoked_it() {
    let (rig, [mut first]) = stable().await;
    let (mut second, epoch) = (Consumer::of("second", "t"), first.epoch);
    second.beat(&rig).await.unwrap();
    first.beat(&rig).await.unwrap();
    first.beat(&rig).await.unwrap();
    second.beat(&rig).await.unwrap();
    assert_eq!((first.epoch, first.assigned.len(), second.assigned.len()), (epoch, 3, 0));
    assert_eq!(rig.consumer_state(), "Reconciling 2");

    first.revoke();
    first.beat(&rig).await.unwrap();
    second.beat(&rig).await.unwrap();
    assert_eq!((first.epoch, second.assigned.len()), (epoch + 1, 3));
    assert_eq!(rig.consumer_state(), "Stable 2");
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_that_changes_nothing_writes_nothing_and_has_no_assignment() {
    let (rig, [member, _]) = stable().await;
    let end = rig.log.batches().len();
    let bare = member.request().with_subscribed_topic_names(None).with_topic_partitions(None);
    assert_eq!(rig.send(bare).await.unwrap().assignment, None);
    assert_eq!(rig.log.batches().len(), end);
}

#[tokio::test(start_paused = true)]
async fn the_previous_epoch_is_forgiven_only_without_lost_partitions() {
    let (rig, [mut first]) = stable().await;
    let before = first.clone();
    Consumer::of("second", "t").beat(&rig).await.unwrap();
    rig.settle(std::slice::from_mut(&mut first)).await;

    assert_eq!(before.clone().beat(&rig).await, Err(FencedMemberEpoch));
    assert_eq!(Consumer { epoch: 9, ..first.clone() }.beat(&rig).await, Err(FencedMemberEpoch));
    assert_eq!(Consumer { epoch: before.epoch, ..first }.beat(&rig).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_silent_member_is_removed_after_its_session() {
    let (rig, [mut steady, mut silent]) = stable().await;
    pass(CONSUMER_SESSION - MILLISECOND).await;
    steady.beat(&rig).await.unwrap();
    assert_eq!(steady.assigned.len(), 3);
    pass(MILLISECOND).await;
    steady.beat(&rig).await.unwrap();
    assert_eq!(steady.assigned.len(), 6);
    assert_eq!(silent.beat(&rig).await, Err(UnknownMemberId));
}

#[tokio::test(start_paused = true)]
async fn a_member_that_does_not_revoke_is_removed_even_across_a_failover() {
    let (rig, [mut stubborn]) = stable().await;
    Consumer::of("second", "t").beat(&rig).await.unwrap();
    stubborn.beat(&rig).await.unwrap();
    let rig = rig.fail_over().await;
    pass(REBALANCE - MILLISECOND).await;
    stubborn.beat(&rig).await.unwrap();
    pass(MILLISECOND).await;
    assert_eq!(stubborn.beat(&rig).await, Err(UnknownMemberId));
}

#[tokio::test(start_paused = true)]
async fn a_static_member_that_has_left_is_replaced_without_a_rebalance() {
    let rig = Rig::new().with_topics(&[('t', 6)]);
    let run = |id| Consumer { instance: Some("one"), ..Consumer::of(id, "t") };
    let mut members = [run("old"), Consumer::of("other", "t")];
    rig.settle(&mut members).await;
    let ([mut old, _], mut new) = (members, run("new"));
    assert_eq!(new.beat(&rig).await, Err(UnreleasedInstanceId));

    old.leave(&rig, -2).await.unwrap();
    new.beat(&rig).await.unwrap();
    assert_eq!((new.epoch, &new.assigned), (old.epoch, &old.assigned));
    assert_eq!(old.beat(&rig).await, Err(FencedInstanceId));
    assert_eq!(rig.leave("", Some("one")), Ok(()));
    assert_eq!(rig.consumer_state(), "Assigning 1");
}

#[tokio::test(start_paused = true)]
async fn members_that_start_together_share_one_assignment() {
    let (rig, [first]) = stable().await;
    rig.set_topics(&[('t', 6)], Duration::from_secs(1));
    let mut members = [first, Consumer::of("b", "t"), Consumer::of("c", "t")];
    rig.settle(&mut members).await;
    assert_eq!(rig.consumer_state(), "Assigning 3");
    pass(Duration::from_secs(1)).await;
    rig.settle(&mut members).await;
    assert_eq!(members.map(|member| member.assigned.len()), [2, 2, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_full_group_refuses_newcomers() {
    let rig = Rig::with(|config| config.group_consumer_max_size = 1);
    Consumer::of("first", "t").beat(&rig).await.unwrap();
    Consumer::of("first", "t").beat(&rig).await.unwrap();
    assert_eq!(Consumer::of("second", "t").beat(&rig).await, Err(GroupMaxSizeReached));
}

/// librdkafka sends this if it unsubscribes in the middle of a reconciliation and subscribes again.
#[tokio::test(start_paused = true)]
async fn a_member_that_has_left_cannot_return_with_a_partial_heartbeat() {
    let (rig, [member]) = stable().await;
    member.leave(&rig, -1).await.unwrap();
    let full = Consumer::of("m0", "t").request();
    let partial = full.clone().with_rebalance_timeout_ms(-1).with_topic_partitions(None);
    assert_eq!(rig.send(partial).await, Err(InvalidRequest));
    rig.send(full).await.unwrap();
    assert_eq!(rig.consumer_group().unwrap().members.len(), 1);
}
