//! What consumers are told while the cluster changes under them.

use std::future::pending;
use std::pin::pin;

use futures_util::FutureExt;
use klamm_controller::ElectionKind;
use klamm_protocol::messages::{FindCoordinatorRequest, GroupId, JoinGroupRequest};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, TopicName};
use klamm_replication::{
    Fetch, FetchReply, Isolation, PartitionKey, Position, Reader, SessionUse, TopicKey,
};

use super::client::Client;
use super::cluster::{TOPIC, TestCluster};
use super::{PATIENCE, eventually};

/// A consumer's fetch from the start of the partition, in its first epoch.
fn fetch(session: SessionUse) -> Fetch<'static> {
    let key = PartitionKey { topic: TopicKey::Name(TOPIC.into()), partition: 0 };
    let position = Position {
        offset: Offset(0),
        leader_epoch: Some(LeaderEpoch(0)),
        last_fetched_epoch: None,
        start_offset: Offset(0),
        max_bytes: 1000,
    };
    let is_first = matches!(session, SessionUse::Open { .. });
    Fetch {
        conversion: None,
        reader: Reader::Consumer { isolation: Isolation::ReadUncommitted, rack: None },
        session,
        positions: Vec::from_iter(is_first.then_some((key, position))),
        forgotten: Vec::new(),
        max_wait: PATIENCE,
        min_bytes: 1,
        max_bytes: 1000,
        may_read: &|_| Ok(()),
        rights_version: 0,
    }
}

fn error_of(reply: &FetchReply) -> Option<ErrorCode> {
    reply.partitions[0].1.as_ref().err().map(|error| error.code())
}

async fn find_coordinator(client: &mut Client, group: &str) -> Result<i32, i16> {
    let request = FindCoordinatorRequest::default().with_key(group.to_owned().into());
    let response = client.call(request, 3).await;
    if response.error_code == 0 { Ok(response.node_id.0) } else { Err(response.error_code) }
}

#[tokio::test]
async fn a_new_epoch_of_the_same_leader_fences_the_next_fetch_and_not_the_waiting_one() {
    let cluster = TestCluster::start(2, &[]).await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    let replicas = cluster[1].services().replicas.clone();
    let mut waiting = pin!(replicas.fetch(fetch(SessionUse::Open { closing: 0 }), pending()));
    assert!(waiting.as_mut().now_or_never().is_none());

    cluster.reassign(&[1]).await;
    let reply = waiting.await.unwrap();
    assert_eq!(error_of(&reply), None);

    let session = SessionUse::Continue { id: reply.session_id.unwrap(), epoch: 1 };
    let reply = replicas.fetch(fetch(session), pending()).await.unwrap();
    assert_eq!(error_of(&reply), Some(ErrorCode::FencedLeaderEpoch));
}

#[tokio::test]
async fn a_waiting_fetch_is_refused_when_another_broker_leads() {
    let cluster = TestCluster::start(2, &[]).await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    let replicas = &cluster[1].services().replicas;
    let mut waiting = pin!(replicas.fetch(fetch(SessionUse::Open { closing: 0 }), pending()));
    assert!(waiting.as_mut().now_or_never().is_none());

    cluster.reassign(&[2, 1]).await;
    cluster.any().admin.elect_all_leaders(ElectionKind::Preferred, PATIENCE).await.unwrap();
    cluster.settle_on(Some(2), &[1, 2]).await;
    assert_eq!(error_of(&waiting.await.unwrap()), Some(ErrorCode::FencedLeaderEpoch));
}

#[tokio::test]
async fn a_client_waits_for_the_leaders_of_a_topic_that_another_has_created() {
    let cluster = TestCluster::start(2, &[("offsets.topic.num.partitions", "3")]).await;
    let (services, name) = (cluster[2].services(), TopicName::CONSUMER_OFFSETS);
    // The controller is cut off, so the topic gets no leaders.
    cluster[1].session().disconnect();
    services.auto_create(vec![name.into()], |_, _| {}).await;
    eventually(true, async || services.cluster.image().topic(name).is_some()).await;
    let mut second = pin!(services.ensure_internal_topic(name));
    assert!(second.as_mut().now_or_never().is_none());

    cluster[1].session().reconnect();
    second.await;
    assert!(services.cluster.image().is_fully_visible(name));
}

#[tokio::test]
async fn a_coordinator_that_its_client_heard_of_first_takes_the_join() {
    let cluster = TestCluster::start(2, &[("offsets.topic.num.partitions", "2")]).await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    cluster[2].session().lag();
    let mut client = cluster[1].client().await;
    eventually(true, async || find_coordinator(&mut client, "a").await.is_ok()).await;
    // These two hash to different partitions.
    let group = if find_coordinator(&mut client, "a").await == Ok(2) { "a" } else { "b" };

    let join = JoinGroupRequest::default()
        .with_group_id(GroupId(group.into()))
        .with_session_timeout_ms(10_000)
        .with_protocol_type("consumer".into())
        .with_protocols(vec![<_>::default()]);
    let mut client = cluster[2].client().await;
    let code = async || client.call(join.clone(), 5).await.error_code;
    eventually(ErrorCode::MemberIdRequired.code(), code).await;
}
