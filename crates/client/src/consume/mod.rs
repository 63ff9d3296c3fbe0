//! Reads without end: one partition, or a member's share of a group's.

mod assignor;
mod embedded;
mod member;
mod reader;
mod subscription;

use std::time::Duration;

use klamm_protocol::{Offset, TopicPartition};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

pub(crate) use self::embedded::read_assignment;
pub use self::member::GroupOptions;
use self::member::{Member, requires_rejoin};
use self::reader::Reader;
pub use self::subscription::Subscription;
use crate::error::only;
use crate::{Client, Error, FetchOptions, Fetched, OffsetSpec, Position, Result};

/// How long a commit is tried before partitions are given up. Without it, records are read twice.
const LAST_COMMIT_PATIENCE: Duration = Duration::from_secs(10);

pub struct Consumer {
    reader: Reader,
    member: Option<Member>,
    /// While the member has a share, a task that ends with that generation. It keeps the member
    /// alive while the caller is busy.
    generation: JoinSet<Option<Error>>,
    last_commit: Instant,
    /// The time spent in rebalances that have ended, and the start of any that has not.
    joining: (Duration, Option<Instant>),
}

impl Consumer {
    /// A partition with no position, or with one outside its log, starts at `reset`.
    pub fn new(client: &Client, options: FetchOptions, reset: OffsetSpec) -> Self {
        let reader = Reader::new(client, options, reset);
        Self {
            reader,
            member: None,
            generation: JoinSet::new(),
            last_commit: Instant::now(),
            joining: (Duration::ZERO, None),
        }
    }

    #[must_use]
    pub fn of_partition(mut self, partition: TopicPartition, from: Option<Offset>) -> Self {
        self.reader.assign([(partition, from.map(Position::from))].into());
        self
    }

    #[must_use]
    pub fn in_group(self, client: Client, group: GroupOptions) -> Self {
        Self { member: Some(Member::new(client, group)), ..self }
    }

    /// Some partition's next records. They come again, unless [`Self::advance`] is called first.
    pub async fn next(&mut self) -> Result<(TopicPartition, Fetched)> {
        loop {
            if self.generation.is_empty() {
                self.rebalance().await?;
            }
            let Some(member) = &self.member else { return self.reader.next().await };
            let interval = member.options.commit_interval.unwrap_or(Duration::MAX);
            tokio::select! {
                biased;
                ended = self.generation.join_next() => {
                    if let Some(Ok(Some(error))) = ended {
                        ignore_recoverable(Err(error))?;
                    }
                }
                () = sleep(interval.saturating_sub(self.last_commit.elapsed())) => {
                    let positions = self.reader.positions();
                    ignore_recoverable(member.commit(&positions, Duration::ZERO).await)?;
                    self.last_commit = Instant::now();
                }
                next = self.reader.next() => return next,
            }
        }
    }

    /// Everything before `to` has been dealt with, and may be committed.
    pub fn advance(&mut self, partition: &TopicPartition, to: Position) {
        self.reader.advance(partition, to);
    }

    /// How long it has been without a share of its group's partitions, in all.
    pub fn time_joining(&self) -> Duration {
        let (ended, since) = self.joining;
        ended + since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Commits, and leaves the group.
    pub async fn close(self) -> Result<()> {
        let Some(member) = &self.member else { return Ok(()) };
        let committed = member.commit(&self.reader.positions(), LAST_COMMIT_PATIENCE).await;
        member.leave().await.ok();
        committed
    }

    async fn rebalance(&mut self) -> Result<()> {
        let Some(member) = &mut self.member else { return Ok(()) };
        self.joining.1.get_or_insert_with(Instant::now);
        let mut held = self.reader.positions();
        ignore_recoverable(member.commit(&held, LAST_COMMIT_PATIENCE).await)?;
        self.reader.assign([].into());
        let (share, subscribed) = member.join().await?;
        let alive = member.clone();
        self.generation.spawn(async move {
            tokio::select! {
                error = alive.heartbeats() => Some(error),
                () = subscribed.changed(&alive.client, alive.options.metadata_max_age) => None,
            }
        });
        let group = std::slice::from_ref(&member.options.id);
        let mut committed = only(member.client.committed(group).await)?;
        // With no commit to go by, a reset would skip records or read them again.
        let positions = share.into_iter().map(|partition| {
            let position = committed.remove(&partition).or(held.remove(&partition));
            (partition, position)
        });
        self.reader.assign(positions.collect());
        self.last_commit = Instant::now();
        self.joining = (self.time_joining(), None);
        Ok(())
    }
}

/// Drops an error that a retry or the next rebalance will resolve.
fn ignore_recoverable(result: Result<()>) -> Result<()> {
    match result {
        Err(error) if error.is_retriable_for_consumer() || requires_rejoin(&error) => Ok(()),
        result => result,
    }
}
