use klamm_protocol::TopicPartition;
use klamm_protocol::records::TxnOutcome;

use super::*;

#[tokio::test(start_paused = true)]
async fn an_old_epoch_may_commit_only_what_the_member_has_held_since() {
    let (rig, [mut stayer, leaver]) = stable().await;
    let before = stayer.clone();
    leaver.leave(&rig, -1).await.unwrap();
    stayer.beat(&rig).await.unwrap();
    let commit = |member: &Consumer, kind, from: &Consumer| {
        let partition = TopicPartition::new("t", from.assigned.first().unwrap().1);
        rig.commit(member.caller(), kind, Commit { partition, ..at("t", 5) })
    };
    assert_eq!(commit(&before, PLAIN, &before), Ok(()));
    assert_eq!(commit(&before, PLAIN, &leaver), Err(StaleMemberEpoch));
    assert_eq!(commit(&before, by(1), &leaver), Err(StaleMemberEpoch));
    assert_eq!(commit(&stayer, PLAIN, &leaver), Ok(()));
    assert_eq!(commit(&leaver, PLAIN, &leaver), Err(UnknownMemberId));
}

#[tokio::test(start_paused = true)]
async fn only_a_producer_may_commit_from_outside_a_group_with_members() {
    let (rig, [_]) = stable().await;
    assert_eq!(rig.commit(OUTSIDER, PLAIN, at("t", 5)), Err(UnknownMemberId));
    rig.commit(OUTSIDER, by(1), at("t", 6)).unwrap();
    rig.end_transaction(1, TxnOutcome::Commit).unwrap();
    assert_eq!(rig.offset("t"), Some(6));
}

#[tokio::test(start_paused = true)]
async fn offsets_and_the_group_can_be_deleted_once_out_of_use() {
    let (rig, [member]) = stable().await;
    rig.commit(member.caller(), PLAIN, at("t", 5)).unwrap();
    assert_eq!(rig.delete_offset("t"), Err(GroupSubscribedToTopic));
    assert_eq!(now(rig.groups.delete_group("g")), Err(NonEmptyGroup));

    member.leave(&rig, -1).await.unwrap();
    now(rig.groups.delete_group("g")).unwrap();
    let rig = rig.fail_over().await;
    assert_eq!((rig.offset("t"), rig.consumer_group()), (None, Err(GroupIdNotFound)));
    assert_eq!(rig.state(), "Dead");
}

#[tokio::test(start_paused = true)]
async fn offsets_expire_once_unsubscribed_and_the_empty_group_with_them() {
    let second = Duration::from_secs(1);
    let rig = Rig::with(|config| {
        (config.offsets_retention, config.offsets_retention_check_interval) = (second, second);
    });
    let mut member = Consumer::of("m", "t");
    member.beat(&rig).await.unwrap();
    for topic in ["t", "u"] {
        rig.commit(member.caller(), PLAIN, at(topic, 5)).unwrap();
    }
    pass(3 * second).await;
    assert_eq!((rig.offset("t"), rig.offset("u")), (Some(5), None));

    member.leave(&rig, -1).await.unwrap();
    pass(3 * second).await;
    assert_eq!((rig.offset("t"), rig.consumer_group()), (None, Err(GroupIdNotFound)));
}
