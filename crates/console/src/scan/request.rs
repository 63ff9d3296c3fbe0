//! What a scan is asked for, and which offsets that comes to.

use std::collections::BTreeMap;
use std::ops::Range;

use klamm_client::{Client, Isolation, OffsetSpec};
use klamm_protocol::{Offset, Timestamp, TopicName, TopicPartition};
use serde::Deserialize;

use super::matcher::Matcher;
use crate::failure::Failure;
use crate::input::needed;
use crate::search::{Filter, Terms};
use crate::survey::{self, Offsets};
use crate::wire::Decimal;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;
const DEFAULT_FIELD_BYTES: usize = 64 * 1024;
const MAX_FIELD_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
    topic: String,
    partition: Option<i32>,
    #[serde(default)]
    pub(super) from: Start,
    offset: Option<Decimal>,
    time: Option<i64>,
    resume: Option<BTreeMap<i32, Decimal>>,
    limit: Option<usize>,
    max_bytes: Option<usize>,
    key: Option<String>,
    header: Option<String>,
    text: Option<String>,
    r#where: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Start {
    #[default]
    Newest,
    Oldest,
    Offset,
    Time,
    Live,
}

/// The offsets that are still to be read, by partition.
pub(super) type Unread = BTreeMap<TopicPartition, Range<Offset>>;

impl Request {
    pub(super) fn topic(&self) -> TopicName {
        self.topic.as_str().into()
    }

    /// Checks all that can be checked without a broker.
    pub(super) fn check(&self) -> Result<(Matcher, usize), Failure> {
        let within = |name, value: usize, max| match value {
            1.. if value <= max => Ok(value),
            _ => Err(Failure::invalid(format!("`{name}` must be from 1 to {max}."))),
        };
        let limit = within("limit", self.limit.unwrap_or(DEFAULT_LIMIT), MAX_LIMIT)?;
        let max_bytes = self.max_bytes.unwrap_or(DEFAULT_FIELD_BYTES);
        let max_bytes = within("max_bytes", max_bytes, MAX_FIELD_BYTES)?;
        match self.from {
            Start::Offset => _ = needed("offset", self.offset)?,
            Start::Time => _ = needed("time", self.time)?,
            Start::Newest | Start::Oldest | Start::Live => {}
        }
        let filter = Filter::new(Terms {
            key: self.key.as_deref(),
            header: self.header.as_deref(),
            text: self.text.as_deref(),
            condition: self.r#where.as_deref(),
        })?;
        Ok((Matcher { filter, max_bytes }, limit))
    }

    pub(super) async fn unread(&self, client: &Client) -> Result<Unread, Failure> {
        let partitions = survey::chosen_partitions(client, &self.topic(), self.partition).await?;
        let starts = all_offsets(client, &partitions, OffsetSpec::Earliest).await?;
        let by_time = match self.time.filter(|_| self.from == Start::Time) {
            Some(time) => {
                all_offsets(client, &partitions, OffsetSpec::Time(Timestamp(time))).await?
            }
            None => Offsets::new(),
        };
        let ends = all_offsets(client, &partitions, OffsetSpec::Latest).await?;
        let range = |key: TopicPartition| {
            let (start, end) = (starts[&key], ends[&key].max(starts[&key]));
            let resumed = self.resume.as_ref().and_then(|resume| resume.get(&key.partition));
            let edge = resumed.map(|offset| offset.0).unwrap_or_else(|| match self.from {
                Start::Oldest => start,
                Start::Newest | Start::Live => end,
                Start::Offset => self.offset.map_or(start, |offset| offset.0),
                Start::Time => by_time[&key],
            });
            let edge = edge.clamp(start, end);
            (key, if self.from == Start::Newest { start..edge } else { edge..end })
        };
        Ok(partitions.into_iter().map(range).collect())
    }
}

/// Fails if any partition does, since a scan that left one out would seem complete.
pub(super) async fn all_offsets(
    client: &Client,
    partitions: &[TopicPartition],
    spec: OffsetSpec,
) -> Result<Offsets, Failure> {
    let listed = client.offsets(partitions, spec, Isolation::ReadUncommitted).await;
    let checked = listed.into_iter().map(|(key, offset)| match offset {
        Ok(offset) => Ok((key, offset)),
        Err(error) => Err(Failure::from(error).in_partition(key.partition)),
    });
    checked.collect()
}
