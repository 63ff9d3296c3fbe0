use std::sync::Arc;
use std::time::Duration;

use klamm_config::{BrokerConfig, GroupConfig};
use klamm_coordinator::testing::RuntimeClock;
use klamm_protocol::{LeaderEpoch, Offset, TopicId, TopicName, TopicPartition};

use super::rig::*;
use crate::{Catalog, CommittedOffset, assignor};

#[tokio::test(start_paused = true)]
async fn a_client_that_is_no_member_creates_an_empty_group_with_its_offsets() {
    let rig = Rig::new();
    assert_eq!((rig.offset("t"), rig.state()), (None, "Dead".into()));
    let commit = Commit { leader_epoch: Some(LeaderEpoch(3)), metadata: "note", ..at("t", 7) };
    rig.commit(OUTSIDER, PLAIN, commit).unwrap();
    rig.commit(OUTSIDER, PLAIN, at("a", 1)).unwrap();
    let rig = rig.fail_over().await;
    let all = now(rig.groups.fetch_offsets("g", None, None, Isolation::Stable)).unwrap();
    assert_eq!(all.iter().map(|it| it.partition.to_string()).collect::<Vec<_>>(), ["a-0", "t-0"]);
    let expected = CommittedOffset {
        offset: Offset(7),
        leader_epoch: Some(LeaderEpoch(3)),
        metadata: "note".into(),
        committed_at: RuntimeClock::START,
        expires_at: None,
        topic_id: Some(at("t", 7).topic_id),
    };
    assert_eq!(all[1].offset, Ok(Some(expected)));
    assert_eq!((rig.offset("other"), rig.state()), (None, "Empty 0".into()));
}

#[tokio::test(start_paused = true)]
async fn only_a_current_member_commits_for_a_live_group() {
    let rig = Rig::new();
    let [member] = rig.joined([newcomer()]).await;
    let own = caller(&member);
    assert_eq!(rig.commit(own, PLAIN, at("t", 1)), Err(RebalanceInProgress));
    rig.sync(sync_of(&member));
    for (caller, code) in [
        (OUTSIDER, UnknownMemberId),
        (Caller { member_id: "stranger", ..own }, UnknownMemberId),
        (Caller { generation: 0, ..own }, IllegalGeneration),
        (Caller { group_id: "other", ..own }, GroupIdNotFound),
    ] {
        assert_eq!(rig.commit(caller, PLAIN, at("t", 1)), Err(code));
    }
    assert_eq!(rig.offset("t"), None);
    rig.join(newcomer());
    assert_eq!(rig.commit(own, PLAIN, at("t", 2)), Ok(()), "as it gives up its partitions");
    assert_eq!(rig.offset("t"), Some(2));
}

#[tokio::test(start_paused = true)]
async fn long_metadata_fails_only_its_own_partition() {
    let rig = Rig::with(|config| config.offset_metadata_max_bytes = 3);
    let commits =
        [("a", "äöü"), ("b", "four")].map(|(topic, metadata)| Commit { metadata, ..at(topic, 1) });
    let outcomes = now(rig.groups.commit_offsets(OUTSIDER, PLAIN, &commits, || Ok(())));
    assert_eq!(outcomes, [Ok(()), Err(OffsetMetadataTooLarge)]);
    assert_eq!((rig.offset("a"), rig.offset("b")), (Some(1), None));
}

#[tokio::test(start_paused = true)]
async fn a_group_id_that_cannot_be_stored_is_refused() {
    let (rig, id) = (Rig::new(), "g".repeat(32_768));
    let outsider = Caller { group_id: &id, ..OUTSIDER };
    assert_eq!(rig.commit(outsider, PLAIN, at("t", 1)), Err(InvalidGroupId));
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_the_log_refuses_changes_nothing() {
    let rig = Rig::new();
    let too_many = vec![at("t", 1); 10_000];
    let outcomes = now(rig.groups.commit_offsets(OUTSIDER, PLAIN, &too_many, || Ok(())));
    assert_eq!(outcomes[0], Err(UnknownServerError));
    rig.log.refuse_appends(Some(NotEnoughReplicas));
    assert_eq!(rig.commit(OUTSIDER, PLAIN, at("t", 1)), Err(CoordinatorNotAvailable));
    assert_eq!((rig.offset("t"), rig.state()), (None, "Dead".into()));
}

#[tokio::test(start_paused = true)]
async fn an_offset_that_is_not_replicated_is_neither_acknowledged_nor_fetched() {
    let rig = Rig::with(|config| config.offsets_commit_timeout = Duration::from_secs(1));
    rig.log.hold_commits(true);
    let committed = rig.groups.commit_offsets(OUTSIDER, PLAIN, &[at("t", 1)], || Ok(())).await;
    assert_eq!(committed, [Err(CoordinatorNotAvailable)]);
    let fetched = rig.groups.fetch_offsets("g", None, None, Isolation::LastCommitted).await;
    assert_eq!(fetched, Err(NotCoordinator));
}

#[tokio::test(start_paused = true)]
async fn offsets_go_with_their_topic_however_many_there_are() {
    let rig = Rig::new();
    for partition in 0..5000 {
        let commit = Commit { partition: TopicPartition::new("gone", partition), ..at("gone", 1) };
        rig.commit(OUTSIDER, PLAIN, commit).unwrap();
    }
    rig.commit(OUTSIDER, PLAIN, at("kept", 1)).unwrap();
    rig.delete_topic("gone");
    let all = now(rig.groups.fetch_offsets("g", None, None, Isolation::Stable)).unwrap();
    assert_eq!(all.iter().map(|it| it.partition.to_string()).collect::<Vec<_>>(), ["kept-0"]);
}

#[tokio::test(start_paused = true)]
async fn an_offset_can_be_deleted_unless_a_member_reads_its_topic() {
    let rig = Rig::new();
    assert_eq!(rig.delete_offset("t"), Err(GroupIdNotFound));
    let [member] = rig.stable([newcomer()]).await;
    for topic in ["t", "u"] {
        rig.commit(caller(&member), PLAIN, at(topic, 1)).unwrap();
    }
    assert_eq!(rig.delete_offset("t"), Err(GroupSubscribedToTopic));
    assert_eq!((rig.delete_offset("u"), rig.delete_offset("never")), (Ok(()), Ok(())));
    assert_eq!((rig.offset("t"), rig.offset("u")), (Some(1), None));
    rig.leave(&member.member_id, None).unwrap();
    assert_eq!(rig.delete_offset("t"), Ok(()));
    assert_eq!(rig.fail_over().await.offset("t"), None);
}

#[tokio::test(start_paused = true)]
async fn offsets_are_not_deleted_under_members_whose_topics_are_unknown() {
    let mut garbled = newcomer();
    garbled.protocols[0].metadata.truncate(5);
    let connect = newcomer().with_protocol_type(text("connect"));
    for (request, code) in [(garbled, GroupSubscribedToTopic), (connect, NonEmptyGroup)] {
        let rig = Rig::new();
        rig.stable([request]).await;
        assert_eq!(rig.delete_offset("u"), Err(code));
    }
}

#[tokio::test(start_paused = true)]
async fn only_an_empty_group_is_deleted_and_its_offsets_with_it() {
    let rig = Rig::new();
    let [member] = rig.stable([newcomer()]).await;
    rig.commit(caller(&member), PLAIN, at("t", 1)).unwrap();
    assert_eq!(now(rig.groups.delete_group("g")), Err(NonEmptyGroup));
    rig.leave(&member.member_id, None).unwrap();
    assert_eq!(now(rig.groups.delete_group("g")), Ok(()));
    let rig = rig.fail_over().await;
    assert_eq!((rig.offset("t"), rig.state()), (None, "Dead".into()));
    assert_eq!(now(rig.groups.delete_group("g")), Err(GroupIdNotFound));
}

/// A cluster in which every name belongs to the topic with this id.
struct EveryTopicIs(TopicId);

const NAMESAKE: TopicId = TopicId(uuid::Uuid::from_u128(2));

impl Catalog for EveryTopicIs {
    fn topic(&self, _: &str) -> Option<assignor::Topic> {
        Some(assignor::Topic { id: self.0, partitions: 1 })
    }

    fn topic_name(&self, _: TopicId) -> Option<TopicName> {
        None
    }

    fn topic_names(&self) -> Vec<TopicName> {
        Vec::new()
    }

    fn group_config(&self, _: &str) -> GroupConfig {
        BrokerConfig::default().group_config(&<_>::default())
    }
}

#[tokio::test(start_paused = true)]
async fn an_offset_that_missed_its_tombstone_does_not_pass_to_a_recreated_topic() {
    let rig = Rig::new();
    rig.groups.set_catalog(Arc::new(EveryTopicIs(at("t", 5).topic_id)), &[]);
    rig.commit(OUTSIDER, PLAIN, at("t", 5)).unwrap();
    let rig = rig.fail_over().await;
    assert_eq!(rig.offset("t"), Some(5));

    rig.groups.set_catalog(Arc::new(EveryTopicIs(NAMESAKE)), &[]);

    assert_eq!(rig.offset("t"), None);
    assert_eq!(now(rig.groups.fetch_offsets("g", None, None, Isolation::Stable)), Ok(Vec::new()));
    rig.commit(OUTSIDER, PLAIN, Commit { topic_id: NAMESAKE, ..at("t", 1) }).unwrap();
    assert_eq!(rig.offset("t"), Some(1));
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_the_deletion_of_its_topic_overtakes_does_not_pass_to_a_recreated_one() {
    let rig = Rig::new();
    rig.delete_topic("t");
    rig.commit(OUTSIDER, PLAIN, at("t", 5)).unwrap();
    rig.groups.set_catalog(Arc::new(EveryTopicIs(NAMESAKE)), &[]);
    assert_eq!(rig.offset("t"), None);
}

#[tokio::test(start_paused = true)]
async fn a_late_removal_leaves_the_offsets_of_a_recreated_topic() {
    let expiring = CommitKind::Plain { retention: Some(SESSION), knows_member_epochs: false };
    for kind in [PLAIN, expiring, by(1)] {
        let rig = Rig::new();
        rig.commit(OUTSIDER, PLAIN, at("t", 5)).unwrap();
        rig.commit(OUTSIDER, kind, Commit { topic_id: NAMESAKE, ..at("t", 1) }).unwrap();

        rig.delete_topic("t");

        rig.groups.set_catalog(Arc::new(EveryTopicIs(NAMESAKE)), &[]);
        rig.end_transaction(1, klamm_protocol::records::TxnOutcome::Commit).unwrap();
        assert_eq!(rig.fail_over().await.offset("t"), Some(1));
    }
}
