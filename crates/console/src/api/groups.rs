//! Lists groups with their lag, and describes or deletes one.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use klamm_client::{GroupLag, GroupListing, Progress, only};
use klamm_protocol::{TopicName, TopicPartition};
use serde::Serialize;

use super::ages::Ages;
use super::{Reply, WhichGroup};
use crate::failure::Failure;
use crate::history::History;
use crate::input::Params;
use crate::survey::{Groups, known};
use crate::viewer::Viewer;
use crate::visit::Wait;
use crate::wire::Decimal;

/// How long is spent on reading the times of messages. Those found are kept for the next request.
const LIST_READING: Duration = Duration::from_millis(100);
const DETAIL_READING: Duration = Duration::from_secs(2);

#[derive(Serialize)]
pub(crate) struct List {
    groups: Vec<Summary>,
    complete: bool,
}

#[derive(Default, Serialize)]
struct Summary {
    id: String,
    state: String,
    r#type: String,
    member_count: Option<usize>,
    topics: Vec<String>,
    lag: Option<i64>,
    lag_seconds: Option<f32>,
    catch_up_seconds: Option<f32>,
}

#[derive(Serialize)]
pub(crate) struct Detail {
    #[serde(flatten)]
    summary: Summary,
    coordinator: i32,
    assignor: String,
    members: Vec<Member>,
    offsets: Vec<Position>,
}

#[derive(Serialize)]
struct Member {
    id: String,
    instance_id: Option<String>,
    client_id: String,
    host: String,
    assignment: Vec<AssignedTopic>,
}

#[derive(Serialize)]
struct AssignedTopic {
    topic: String,
    partitions: Vec<i32>,
}

#[derive(Serialize)]
struct Position {
    topic: String,
    partition: i32,
    committed: Option<Decimal>,
    end: Option<Decimal>,
    lag: Option<i64>,
    lag_seconds: Option<f32>,
    member: Option<String>,
}

/// The sum of some lags, if there are any and all are known. A group may commit any number.
pub(super) fn total(lags: impl Iterator<Item = Option<i64>>) -> Option<i64> {
    lags.reduce(|left, right| Some(left?.saturating_add(right?)))?
}

fn longest(ages: impl Iterator<Item = Option<f32>>) -> Option<f32> {
    ages.reduce(|left, right| Some(left?.max(right?)))?
}

impl Summary {
    fn new(id: String, group: &GroupLag, ages: &Ages, viewer: &Viewer, history: &History) -> Self {
        let mut topics = BTreeMap::<&TopicName, Vec<(&TopicPartition, &Progress)>>::new();
        for (key, progress) in &group.partitions {
            topics
                .entry(&key.topic)
                .or_default()
                .extend(progress.committed.and(Some((key, progress))));
        }
        let lag = total(topics.values().flatten().map(|(_, progress)| progress.lag()));
        let read = topics.iter().filter(|(_, partitions)| !partitions.is_empty());
        let lag_seconds = longest(read.map(|(topic, partitions)| {
            longest(partitions.iter().map(|(key, progress)| ages.of(key, progress))).or_else(|| {
                let lag = total(partitions.iter().map(|(_, progress)| progress.lag()))?;
                history.age_of_last(topic, lag.max(1), ages.now)
            })
        }));
        let catch_up_seconds = lag.and_then(|lag| match lag {
            ..=0 => Some(0.0),
            _ => history.pace(viewer, &id).filter(|pace| *pace > 0.0).map(|pace| lag as f32 / pace),
        });
        Self {
            id,
            state: group.group.state.clone(),
            r#type: if group.group.epochs.is_some() { "consumer" } else { "classic" }.into(),
            member_count: Some(group.group.members.len()),
            topics: topics.keys().map(ToString::to_string).collect(),
            lag,
            lag_seconds,
            catch_up_seconds,
        }
    }
}

pub(crate) async fn list(viewer: Viewer) -> Reply<List> {
    let (_turn, client) = (viewer.site.list_turn().await, viewer.client(Wait::Barely));
    let groups = Groups::of(&client).await?;
    let lags = known(client.lag(&groups.ids()).await);
    let ages = Ages::read(&viewer, &client, lags.values(), LIST_READING).await;
    let history = viewer.site.sampler.history();
    let summary = |GroupListing { id, state, kind, .. }| match lags.get(&id) {
        Some(lag) => Summary::new(id, lag, &ages, &viewer, &history),
        None => Summary { id, state, r#type: kind, ..Summary::default() },
    };
    let summaries = groups.listed.into_values().map(summary).collect();
    Ok(Json(List { groups: summaries, complete: groups.is_complete }))
}

pub(crate) async fn describe(viewer: Viewer, Params(which): Params<WhichGroup>) -> Reply<Detail> {
    let (_turn, client) = (viewer.site.list_turn().await, viewer.client(Wait::Briefly));
    let lag = only(client.lag(std::slice::from_ref(&which.group)).await)?;
    let ages = Ages::read(&viewer, &viewer.client(Wait::Barely), [&lag], DETAIL_READING).await;
    let summary = Summary::new(which.group, &lag, &ages, &viewer, &viewer.site.sampler.history());
    let GroupLag { group, partitions } = lag;
    let offsets = partitions.iter().map(|(key, progress)| Position {
        topic: key.topic.to_string(),
        partition: key.partition,
        committed: progress.committed.map(|position| Decimal(position.offset)),
        end: progress.end.map(Decimal),
        lag: progress.lag(),
        lag_seconds: ages.of(key, progress),
        member: progress.member.map(|index| group.members[index].id.clone()),
    });
    Ok(Json(Detail {
        summary,
        offsets: offsets.collect(),
        coordinator: group.coordinator.id.0,
        assignor: group.assignor,
        members: group.members.into_iter().map(member).collect(),
    }))
}

fn member(member: klamm_client::Member) -> Member {
    let klamm_client::Member { id, instance_id, client_id, host, assignment, .. } = member;
    let assignment = Vec::from_iter(assignment);
    let shares =
        assignment.chunk_by(|left, right| left.topic == right.topic).map(|share| AssignedTopic {
            topic: share[0].topic.to_string(),
            partitions: share.iter().map(|key| key.partition).collect(),
        });
    Member { id, instance_id, client_id, host, assignment: shares.collect() }
}

pub(crate) async fn delete(
    viewer: Viewer,
    Params(WhichGroup { group }): Params<WhichGroup>,
) -> Result<StatusCode, Failure> {
    only(viewer.client(Wait::Patiently).delete_groups(std::slice::from_ref(&group)).await)?;
    Ok(StatusCode::NO_CONTENT)
}
