//! `/readyz` and `/readyz/replicas`. Anyone may ask, so an answer names no topic.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use bytes::Bytes;
use futures_util::future::{join, join_all};
use klamm_broker::{Gateway, Visitor};
use klamm_metadata::ClusterImage;
use klamm_protocol::frame::{SIZE_PREFIX, decode_response, encode_request};
use klamm_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::messages::{ListOffsetsRequest, ListOffsetsResponse, text};
use klamm_protocol::{BrokerId, ErrorCode};
use tokio::time::timeout;

use crate::site::Site;
use crate::visit::{self, Wait};

/// Below a probe's usual timeout of five seconds, so that the reason is reported.
const OWN_PATIENCE: Duration = Duration::from_secs(4);
/// A peer that is gone says nothing about this broker, and so must not make a probe late.
const PEER_PATIENCE: Duration = Duration::from_millis(500);
/// The first version that carries the leader epoch.
const LIST_OFFSETS_VERSION: i16 = 4;
const LATEST_TIMESTAMP: i64 = -1;

#[derive(Debug, thiserror::Error)]
enum Unready {
    #[error("starting")]
    Starting,
    #[error("stopping")]
    Stopping,
    #[error("every log directory is offline")]
    NoLogDir,
    #[error("not registered")]
    NotRegistered,
    #[error("not answering requests")]
    Hung,
    #[error("cut off from the store, and replaced as leader")]
    Replaced,
    #[error("the store does not answer")]
    StoreAway,
    #[error("replicas out of sync: {0}")]
    OutOfSync(usize),
}

/// Whether clients may be sent here.
pub(crate) async fn of_broker(State(site): State<Arc<Site>>) -> (StatusCode, String) {
    reply(check_serving(&site).await.map(drop))
}

/// Whether this broker also has caught up, so that a rolling restart may go on to the next.
pub(crate) async fn of_replicas(State(site): State<Arc<Site>>) -> (StatusCode, String) {
    reply(check_serving(&site).await.and_then(check_in_sync))
}

fn reply(verdict: Result<(), Unready>) -> (StatusCode, String) {
    match verdict {
        Ok(()) => (StatusCode::OK, "ready\n".into()),
        Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")),
    }
}

async fn check_serving(site: &Site) -> Result<&Gateway, Unready> {
    let gateway = site.gateway().map_err(|_| Unready::Starting)?;
    if site.is_stopping() {
        return Err(Unready::Stopping);
    }
    if !gateway.has_online_dir() {
        return Err(Unready::NoLogDir);
    }
    if !gateway.is_admitted() {
        return Err(Unready::NotRegistered);
    }
    match join(answers_requests(gateway), is_replaced(gateway)).await {
        (false, _) => Err(Unready::Hung),
        (true, true) => Err(Unready::Replaced),
        (true, false) => Ok(gateway),
    }
}

fn check_in_sync(gateway: &Gateway) -> Result<(), Unready> {
    // Without the store, the image may show an ISR that this broker has since left.
    if !gateway.is_following_store() {
        return Err(Unready::StoreAway);
    }
    let (image, id) = (gateway.image(), gateway.id());
    let partitions = image.topics().flat_map(|topic| &topic.partitions);
    let held = partitions.filter(|partition| partition.replicas.contains(&id));
    let states = held.map(|partition| partition.state.as_ref());
    match states.filter(|state| !state.is_some_and(|state| state.isr.contains(&id))).count() {
        0 => Ok(()),
        count => Err(Unready::OutOfSync(count)),
    }
}

/// The console has a thread of its own, and so goes on answering while the broker's threads hang.
async fn answers_requests(gateway: &Gateway) -> bool {
    let here = visit::own_address(gateway);
    let client = visit::client(gateway, Visitor::Observer, Wait::Barely);
    timeout(OWN_PATIENCE, client.api_versions(&here)).await.is_ok_and(|answer| answer.is_ok())
}

/// Whether the cluster has gone on without this broker, which it cannot learn from the store.
///
/// If the store is away for every broker, no leader changes and all keep serving. If it is away
/// only for this one, its followers know a later leader epoch than its own.
async fn is_replaced(gateway: &Gateway) -> bool {
    if gateway.is_following_store() {
        return false;
    }
    let questions = epoch_questions(&gateway.image(), gateway.id());
    let asking = questions.iter().map(|(follower, request)| ask(gateway, *follower, request));
    let responses = join_all(asking).await.into_iter().flatten();
    let mut answers = responses.flat_map(|response| response.topics).flat_map(|it| it.partitions);
    answers.any(|answer| answer.error_code == ErrorCode::FencedLeaderEpoch.code())
}

/// For each in-sync follower of `leader`, a request about one partition in the epoch of `image`.
fn epoch_questions(
    image: &ClusterImage,
    leader: BrokerId,
) -> BTreeMap<BrokerId, ListOffsetsRequest> {
    let mut questions = BTreeMap::new();
    for topic in image.topics() {
        for partition in &topic.partitions {
            let led = partition.state.as_ref().filter(|state| state.leader == Some(leader));
            let Some(state) = led else { continue };
            let question = || {
                let wanted = ListOffsetsPartition::default()
                    .with_partition_index(partition.index)
                    .with_current_leader_epoch(state.leader_epoch.0)
                    .with_timestamp(LATEST_TIMESTAMP);
                let wanted = ListOffsetsTopic::default()
                    .with_name(text(&topic.name).into())
                    .with_partitions(vec![wanted]);
                ListOffsetsRequest::default().with_replica_id((-1).into()).with_topics(vec![wanted])
            };
            for &follower in state.isr.iter().filter(|&&id| id != leader) {
                questions.entry(follower).or_insert_with(question);
            }
        }
    }
    questions
}

/// `None` if no response has come in time.
async fn ask(
    gateway: &Gateway,
    broker: BrokerId,
    request: &ListOffsetsRequest,
) -> Option<ListOffsetsResponse> {
    let mut frame = Vec::new();
    encode_request(&mut frame, 0, "klamm-console".into(), LIST_OFFSETS_VERSION, request)
        .expect("the version has every field of the request");
    let sending = gateway.send(&Visitor::Observer, broker, Bytes::from(frame).slice(SIZE_PREFIX..));
    let frame = timeout(PEER_PATIENCE, sending).await.ok()?.ok()?;
    let (_, response) = decode_response::<ListOffsetsRequest>(frame, LIST_OFFSETS_VERSION).ok()?;
    Some(response)
}
