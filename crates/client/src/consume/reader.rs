//! Keeps a fetch going to each leader, so that a quiet or dead one does not hold up the others.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::{BoxFuture, join};
use futures_util::stream::FuturesUnordered;
use klamm_protocol::{ErrorCode, Offset, TopicPartition};

use crate::groups::Positions;
use crate::{Address, Client, Each, FetchOptions, Fetched, OffsetSpec, Position, Result};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(200);

/// The leader whose partitions are fetched together. `None` stands for the partitions that lack a
/// known leader or a position.
type Leader = Option<Address>;

struct FinishedFetch {
    leader: Leader,
    asked: Vec<TopicPartition>,
    reset_offsets: Each<TopicPartition, Offset>,
    fetched: Each<TopicPartition, Fetched>,
}

pub(super) struct Reader {
    client: Client,
    options: FetchOptions,
    reset: OffsetSpec,
    positions: BTreeMap<TopicPartition, Option<Position>>,
    /// The partitions that are in no fetch.
    idle: Vec<TopicPartition>,
    busy: BTreeSet<Leader>,
    fetches: FuturesUnordered<BoxFuture<'static, FinishedFetch>>,
    ready: VecDeque<(TopicPartition, Fetched)>,
}

impl Reader {
    /// A partition with no position, or with one outside its log, starts at `reset`.
    pub(super) fn new(client: &Client, options: FetchOptions, reset: OffsetSpec) -> Self {
        Self {
            client: client.with_patience(Duration::ZERO),
            options,
            reset,
            positions: BTreeMap::new(),
            idle: Vec::new(),
            busy: BTreeSet::new(),
            fetches: FuturesUnordered::new(),
            ready: VecDeque::new(),
        }
    }

    /// Drops all that it was doing, and reads these instead.
    pub(super) fn assign(&mut self, positions: BTreeMap<TopicPartition, Option<Position>>) {
        let idle = positions.keys().cloned().collect();
        *self = Self { positions, idle, ..Self::new(&self.client, self.options, self.reset) };
    }

    pub(super) fn advance(&mut self, partition: &TopicPartition, to: Position) {
        if let Some(position) = self.positions.get_mut(partition) {
            *position = Some(to);
        }
    }

    pub(super) fn positions(&self) -> Positions {
        self.positions
            .iter()
            .filter_map(|(it, position)| Some((it.clone(), (*position)?)))
            .collect()
    }

    /// Cancel-safe. What it returns comes again, unless the position is advanced first.
    pub(super) async fn next(&mut self) -> Result<(TopicPartition, Fetched)> {
        loop {
            if let Some(ready) = self.ready.pop_front() {
                return Ok(ready);
            }
            self.start_fetches();
            match self.fetches.next().await {
                Some(fetch) => self.finish(fetch)?,
                None => std::future::pending().await,
            }
        }
    }

    fn start_fetches(&mut self) {
        let mut by_leader = BTreeMap::<Leader, Vec<TopicPartition>>::new();
        for partition in self.idle.drain(..) {
            let leader = self.client.routes.lock().leader(&partition).cloned();
            by_leader.entry(self.positions[&partition].and(leader)).or_default().push(partition);
        }
        for (leader, partitions) in by_leader {
            if self.busy.insert(leader.clone()) {
                self.fetches.push(self.fetch(leader, partitions));
            } else {
                self.idle.extend(partitions);
            }
        }
    }

    fn fetch(
        &self,
        leader: Leader,
        asked: Vec<TopicPartition>,
    ) -> BoxFuture<'static, FinishedFetch> {
        let (client, reset) = (self.client.clone(), self.reset);
        let max_wait = if leader.is_some() { self.options.max_wait } else { Duration::ZERO };
        let options = FetchOptions { max_wait, ..self.options };
        let (mut offsets, mut without_position) = (BTreeMap::new(), Vec::new());
        for partition in asked.iter().cloned() {
            match self.positions[&partition] {
                Some(position) => drop(offsets.insert(partition, position.offset)),
                None => without_position.push(partition),
            }
        }
        Box::pin(async move {
            let resetting = client.offsets(&without_position, reset, options.isolation);
            let (reset_offsets, fetched) = join(resetting, client.fetch(&offsets, options)).await;
            if reset_offsets.values().any(Result::is_err) || fetched.values().any(Result::is_err) {
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
            FinishedFetch { leader, asked, reset_offsets, fetched }
        })
    }

    fn finish(&mut self, fetch: FinishedFetch) -> Result<()> {
        self.busy.remove(&fetch.leader);
        self.idle.extend(fetch.asked);
        for (partition, result) in fetch.reset_offsets {
            match result {
                Ok(offset) => self.advance(&partition, offset.into()),
                Err(error) if error.is_retriable_for_consumer() => {}
                Err(error) => return Err(error),
            }
        }
        for (partition, result) in fetch.fetched {
            match result {
                Ok(fetched) if fetched.size() == 0 => {}
                Ok(fetched) => self.ready.push_back((partition, fetched)),
                Err(error) if error.code() == Some(ErrorCode::OffsetOutOfRange) => {
                    self.positions.insert(partition, None);
                }
                Err(error) if error.is_retriable_for_consumer() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
