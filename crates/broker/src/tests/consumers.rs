//! What consumers are told while the cluster changes under them.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use kafka_protocol::messages::{FindCoordinatorRequest, GroupId, JoinGroupRequest};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset};
use klamm_replication::{
    Fetch, FetchReply, Isolation, PartitionKey, Position, Reader, SessionUse, TopicKey,
};

use super::PATIENCE;
use super::client::Client;
use super::cluster::{TOPIC, TestCluster};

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
async fn the_loss_of_a_follower_fences_the_next_fetch_and_not_the_waiting_one() {
    let mut cluster = TestCluster::start(2, &[]).await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    let replicas = cluster[1].services().replicas.clone();
    let mut waiting = pin!(replicas.fetch(fetch(SessionUse::Open { closing: 0 }), pending()));
    assert!(waiting.as_mut().now_or_never().is_none());

    cluster[2].kill().await;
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

    cluster.reassign(&[2]).await;
    cluster.settle_on(Some(2), &[2]).await;
    assert_eq!(error_of(&waiting.await.unwrap()), Some(ErrorCode::NotLeaderOrFollower));
}

#[tokio::test]
async fn clients_that_start_together_all_find_their_coordinator() {
    let cluster = TestCluster::start(2, &[("offsets.topic.num.partitions", "1")]).await;
    // The controller is slow, so the topic is without leaders for a while.
    cluster[1].session().set_latency(Duration::from_millis(10));
    let (mut first, mut second) = (cluster[2].client().await, cluster[2].client().await);
    let found = tokio::join!(find_coordinator(&mut first, "g"), find_coordinator(&mut second, "g"));
    assert!(found.0.is_ok() && found.0 == found.1, "{found:?}");
}

#[tokio::test]
async fn a_coordinator_that_its_client_heard_of_first_takes_the_join() {
    let cluster = TestCluster::start(2, &[("offsets.topic.num.partitions", "2")]).await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    cluster[2].session().lag();
    let mut client = cluster[1].client().await;
    // These two hash to different partitions.
    let group = if find_coordinator(&mut client, "a").await == Ok(2) { "a" } else { "b" };
    assert_eq!(find_coordinator(&mut client, group).await, Ok(2));

    let join = JoinGroupRequest::default()
        .with_group_id(GroupId(group.into()))
        .with_session_timeout_ms(10_000)
        .with_protocol_type("consumer".into())
        .with_protocols(vec![<_>::default()]);
    let response = cluster[2].client().await.call(join, 5).await;
    assert_eq!(response.error_code, ErrorCode::MemberIdRequired.code());
}
