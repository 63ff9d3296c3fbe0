//! The offsets of the oldest consumers, which version 0 of OffsetCommit and OffsetFetch keep in
//! `/consumers/GROUP/offsets/TOPIC/PARTITION`. No image holds them, and they never expire, so
//! there is a limit on how many clients may create.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_protocol::{ErrorCode, Offset, TopicPartition};
use klamm_store::{Op, Refusal, Znode, until_answered};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::Cluster;
use crate::write::{Change, WriteOutcome};
use crate::znode::path::{CONSUMERS, CONSUMERS_USAGE};
use crate::znode::{Path, klamm};
use crate::znode_name::is_znode_name;

/// How long a client waits for a store that is away.
const STORE_TIMEOUT: Duration = Duration::from_secs(10);

const MAX_GROUP_BYTES: usize = 1000;

/// What the znodes that clients have created may take in the store's memory, which is that of about
/// 100,000 offsets.
const MAX_STORED_BYTES: usize = 32 << 20;
const ZNODE_OVERHEAD: usize = 256;

#[derive(Default, Serialize, Deserialize)]
struct Usage {
    bytes: usize,
}

impl Cluster {
    /// Each partition's offset, if the group has committed one since its topic was created.
    pub async fn znode_offsets(
        &self,
        group: &str,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Option<Offset>>, ErrorCode> {
        let group = group_path(group)?;
        in_time(async {
            let image = self.sync().await.map_err(|_| ErrorCode::UnknownServerError)?;
            // A name that no topic has may be no znode's either.
            let existing = partitions.iter().filter(|key| image.partition(key).is_some());
            let paths: Vec<_> = existing.map(|key| offset_path(&group, key)).collect();
            let mut znodes = self.read(&paths).await?.into_iter();
            let mut offset = |key: &TopicPartition| {
                image.partition(key)?;
                let znode = znodes.next()??;
                // Kafka would hand a deleted topic's offset to its namesake, whose first records
                // the consumer would skip.
                let topic = image.znodes.stat(&Path::Topic(key.topic.clone()))?;
                if znode.stat.mzxid < topic.czxid {
                    return None;
                }
                str::from_utf8(&znode.data).ok()?.parse().ok().map(Offset)
            };
            Ok(partitions.iter().map(&mut offset).collect())
        })
        .await
    }

    /// Stores offsets of partitions that exist.
    pub async fn commit_znode_offsets(
        &self,
        group: &str,
        offsets: BTreeMap<TopicPartition, Offset>,
    ) -> Result<(), ErrorCode> {
        if offsets.is_empty() {
            return Ok(());
        }
        let group = group_path(group)?;
        let mut paths = vec![group.clone()];
        paths.extend(offsets.keys().map(|key| offset_path(&group, key)));
        in_time(async {
            let mut has_room = false;
            loop {
                let znodes = self.read(&paths).await?;
                let missing = paths.iter().zip(&znodes).filter(|(_, znode)| znode.is_none());
                if !has_room {
                    self.reserve(missing.map(|(path, _)| ZNODE_OVERHEAD + path.len()).sum())
                        .await?;
                    has_room = true;
                }
                let changes: Vec<Change> = match znodes[0] {
                    // Alone, since there may be no room for another group.
                    None => vec![Change::from(vec![Op::create(&group, [])]).below(&group)],
                    Some(_) => {
                        let writes = paths[1..].iter().zip(&znodes[1..]).zip(offsets.values());
                        writes.map(|((path, seen), &offset)| put(path, seen, offset)).collect()
                    }
                };
                let outcomes = self.commit(&changes).await;
                let outcomes = outcomes.map_err(|_| ErrorCode::UnknownServerError)?;
                if have_applied(&outcomes)? && znodes[0].is_some() {
                    return Ok(());
                }
            }
        })
        .await
    }

    /// Counts the bytes of znodes that are about to be created.
    async fn reserve(&self, bytes: usize) -> Result<(), ErrorCode> {
        if bytes == 0 {
            return Ok(());
        }
        loop {
            let seen = self.read(&[CONSUMERS_USAGE.into()]).await?.remove(0);
            let usage = seen.as_ref().and_then(|znode| klamm::decode::<Usage>(&znode.data).ok());
            let bytes = usage.unwrap_or_default().bytes.saturating_add(bytes);
            if bytes > MAX_STORED_BYTES {
                return Err(ErrorCode::PolicyViolation);
            }
            let count =
                Op::put(CONSUMERS_USAGE, klamm::encode(Usage { bytes }), seen.map(|it| it.stat));
            let outcome =
                self.commit_ops(vec![count]).await.map_err(|_| ErrorCode::UnknownServerError)?;
            if outcome.has_applied().map_err(|_| ErrorCode::UnknownServerError)? {
                return Ok(());
            }
        }
    }

    async fn read(&self, paths: &[String]) -> Result<Vec<Option<Znode>>, ErrorCode> {
        let read = until_answered(|| self.0.store.read(paths)).await;
        read.map_err(|_| ErrorCode::UnknownServerError)
    }
}

/// With a slash in its name, one group could reach the znodes of another.
fn group_path(group: &str) -> Result<String, ErrorCode> {
    if group.len() > MAX_GROUP_BYTES || !is_znode_name(group) {
        return Err(ErrorCode::InvalidGroupId);
    }
    Ok(format!("{CONSUMERS}/{group}"))
}

fn offset_path(group_path: &str, TopicPartition { topic, partition }: &TopicPartition) -> String {
    format!("{group_path}/offsets/{topic}/{partition}")
}

fn put(path: &str, seen: &Option<Znode>, offset: Offset) -> Change {
    match seen {
        Some(_) => vec![Op::set(path, offset.to_string(), None)].into(),
        None => Change::from(vec![Op::create(path, offset.to_string())]).below(path),
    }
}

/// False if another writer came between the read and the write.
fn have_applied(outcomes: &[WriteOutcome]) -> Result<bool, ErrorCode> {
    outcomes.iter().try_fold(true, |all, outcome| match outcome {
        WriteOutcome::Applied => Ok(all),
        WriteOutcome::Refused { reason: Refusal::NodeExists | Refusal::NoNode, .. } => Ok(false),
        WriteOutcome::ListingFull { .. } => Err(ErrorCode::PolicyViolation),
        _ => Err(ErrorCode::UnknownServerError),
    })
}

async fn in_time<T>(work: impl Future<Output = Result<T, ErrorCode>>) -> Result<T, ErrorCode> {
    timeout(STORE_TIMEOUT, work).await.unwrap_or(Err(ErrorCode::RequestTimedOut))
}
