//! Previews or resets a group's offsets.

use axum::Json;
use klamm_client::{Client, OffsetSpec, Reset, only};
use klamm_protocol::{ErrorCode, Timestamp, TopicPartition};
use serde::{Deserialize, Serialize};

use super::Reply;
use crate::failure::Failure;
use crate::input::{Body, needed};
use crate::survey;
use crate::viewer::ReadViewer;
use crate::visit::Wait;
use crate::wire::Decimal;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
    group: String,
    topic: Option<String>,
    partition: Option<i32>,
    to: Target,
    offset: Option<Decimal>,
    time: Option<i64>,
    by: Option<i64>,
    #[serde(default)]
    preview: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Target {
    Earliest,
    Latest,
    Offset,
    Time,
    Shift,
}

#[derive(Serialize)]
pub(crate) struct Moves {
    offsets: Vec<Move>,
}

#[derive(Serialize)]
struct Move {
    topic: String,
    partition: i32,
    from: Option<Decimal>,
    to: Decimal,
    end: Option<Decimal>,
}

impl Request {
    fn reset(&self) -> Result<Reset, Failure> {
        Ok(match self.to {
            Target::Earliest => Reset::Earliest,
            Target::Latest => Reset::Latest,
            Target::Offset => Reset::Offset(needed("offset", self.offset)?.0),
            Target::Time => Reset::Time(Timestamp(needed("time", self.time)?)),
            Target::Shift => Reset::Shift(needed("by", self.by)?),
        })
    }

    /// `None` for all that have a committed offset.
    async fn partitions(&self, client: &Client) -> Result<Option<Vec<TopicPartition>>, Failure> {
        match (self.topic.as_deref(), self.partition) {
            (None, None) => Ok(None),
            (topic, partition) => {
                let topic = needed("topic", topic)?.into();
                Ok(Some(survey::chosen_partitions(client, &topic, partition).await?))
            }
        }
    }
}

pub(crate) async fn reset(
    ReadViewer(viewer): ReadViewer,
    Body(request): Body<Request>,
) -> Reply<Moves> {
    if !request.preview {
        viewer.require_write_access()?;
    }
    let (client, reset, group) = (viewer.client(Wait::Patiently), request.reset()?, &request.group);
    let committed = only(client.committed(std::slice::from_ref(group)).await)?;
    let partitions = request.partitions(&client).await?;
    let partitions = partitions.unwrap_or_else(|| committed.keys().cloned().collect());
    let resets = partitions.iter().map(|partition| (partition.clone(), reset)).collect();
    let plan = client.plan_reset(group, &resets).await?;
    if !request.preview && !plan.is_empty() {
        client.commit(group, &plan).await.map_err(|error| match error.code() {
            Some(ErrorCode::UnknownMemberId) => Failure::of_code(ErrorCode::NonEmptyGroup),
            _ => error.into(),
        })?;
    }
    let ends = survey::offsets(&client, &partitions, OffsetSpec::Latest).await;
    let moves = plan.iter().map(|(key, offset)| Move {
        topic: key.topic.to_string(),
        partition: key.partition,
        from: committed.get(key).map(|position| Decimal(position.offset)),
        to: Decimal(*offset),
        end: ends.get(key).copied().map(Decimal),
    });
    Ok(Json(Moves { offsets: moves.collect() }))
}
