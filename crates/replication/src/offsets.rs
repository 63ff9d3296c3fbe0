//! Looks up offsets on a leader: by time, at the ends of the log, and by leader epoch.

use std::sync::Arc;

use klamm_blocking::blocking;
use klamm_log::{SegmentStarts, TimeSearch};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};
use tokio::sync::Semaphore;

use crate::bounds::Isolation;
use crate::error::ReplicaError;
use crate::replica::{Locked, Replica};

/// How many searches by time may run at once. Each may decompress a batch into memory of its own.
const TIME_SEARCHES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OffsetTarget {
    Earliest,
    Latest,
    /// The first record that is no older.
    Time(Timestamp),
    MaxTimestamp,
    /// The last record in tiered storage or the first that is due there. Klamm has none.
    Tiered,
}

#[derive(Clone, Copy)]
pub struct OffsetQuery {
    pub target: OffsetTarget,
    /// `None` for a broker, which may see the whole log.
    pub isolation: Option<Isolation>,
    pub leader_epoch: Option<LeaderEpoch>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ListedOffset {
    pub offset: Offset,
    pub timestamp: Timestamp,
    pub leader_epoch: Option<LeaderEpoch>,
}

/// A query of ListOffsets version 0, which is answered with the starts of segments.
#[derive(Clone, Copy)]
pub struct SegmentQuery {
    /// A time is compared with those of the segments' files.
    pub target: OffsetTarget,
    pub max_offsets: usize,
    /// A consumer is shown nothing above the high watermark.
    pub is_consumer: bool,
    pub may_ask_follower: bool,
}

enum Lookup {
    Done(Option<ListedOffset>),
    Search { search: TimeSearch, limit: Offset, is_settled: bool },
}

/// Serves ListOffsets.
pub(crate) struct OffsetFinder {
    time_searches: Arc<Semaphore>,
}

impl OffsetFinder {
    pub(crate) fn new() -> Self {
        Self { time_searches: Arc::new(Semaphore::new(TIME_SEARCHES)) }
    }

    pub(crate) async fn find(
        &self,
        replica: &Arc<Replica>,
        query: OffsetQuery,
    ) -> Result<Option<ListedOffset>, ReplicaError> {
        let lookup = replica.with_log(|locked| begin_lookup(locked, query)).await?;
        let (search, limit, is_settled) = match lookup {
            Lookup::Done(found) => return Ok(found),
            Lookup::Search { search, limit, is_settled } => (search, limit, is_settled),
        };
        // The permit goes with the work, which runs on if the client hangs up.
        let permit = self.time_searches.clone().acquire_owned().await;
        let found = blocking(move || {
            let _permit = permit;
            search.run()
        });
        match found.await.map_err(|error| replica.note_error(error))? {
            Some(found) if found.offset < limit => Ok(Some(ListedOffset {
                offset: found.offset,
                timestamp: found.timestamp,
                leader_epoch: found.leader_epoch,
            })),
            _ if is_settled => Ok(None),
            _ => Err(ReplicaError::OffsetNotAvailable),
        }
    }

    /// The offsets, from the latest back.
    pub(crate) async fn find_segments(
        &self,
        replica: &Arc<Replica>,
        query: SegmentQuery,
    ) -> Result<Vec<Offset>, ReplicaError> {
        let (starts, limit) = replica.with_log(|locked| list_segments(locked, query)).await?;
        let mut offsets = match query.target {
            OffsetTarget::Time(time) => {
                let now = replica.node().clock.now();
                let permit = self.time_searches.clone().acquire_owned().await;
                let search = move || {
                    let _permit = permit;
                    starts.written_by(time, now)
                };
                blocking(search).await
            }
            OffsetTarget::Earliest => starts.all()[..1].to_vec(),
            _ => starts.all(),
        };
        offsets.reverse();
        offsets.truncate(query.max_offsets);
        let hidden = offsets.partition_point(|offset| *offset > limit);
        if hidden > 0 {
            offsets.splice(..hidden, [limit]);
        }
        Ok(offsets)
    }
}

/// Also gives the greatest offset that may be shown.
fn list_segments(
    locked: &Locked<'_>,
    query: SegmentQuery,
) -> Result<(SegmentStarts, Offset), ReplicaError> {
    let (log, high_watermark) = (&locked.log, locked.bounds().high_watermark);
    if !query.may_ask_follower {
        let is_settled = high_watermark >= locked.partition().leader(None)?.epoch_start();
        if query.is_consumer && query.target == OffsetTarget::Latest && !is_settled {
            return Err(ReplicaError::OffsetNotAvailable);
        }
    }
    Ok((log.segment_starts(), if query.is_consumer { high_watermark } else { log.end_offset() }))
}

fn begin_lookup(locked: &Locked<'_>, query: OffsetQuery) -> Result<Lookup, ReplicaError> {
    let leader = locked.partition().leader(query.leader_epoch)?;
    let (log, bounds) = (&locked.log, locked.bounds());
    let limit = query.isolation.map_or(log.end_offset(), |isolation| bounds.limit(isolation));
    // Until the watermark reaches the epoch's start, the last leader may have shown a consumer
    // a later one. An answer from it could go backwards (KIP-207).
    let is_settled = query.isolation.is_none() || bounds.high_watermark >= leader.epoch_start();
    let without_time = |offset, leader_epoch| {
        Lookup::Done(Some(ListedOffset { offset, timestamp: Timestamp::NONE, leader_epoch }))
    };
    let by_time = |search| Lookup::Search { search, limit, is_settled };
    Ok(match query.target {
        OffsetTarget::Earliest => {
            without_time(log.start_offset(), log.epoch_at(log.start_offset()))
        }
        OffsetTarget::Latest if is_settled => without_time(limit, Some(leader.epoch())),
        OffsetTarget::Latest => return Err(ReplicaError::OffsetNotAvailable),
        OffsetTarget::Tiered => Lookup::Done(None),
        OffsetTarget::Time(time) => by_time(log.search_time(time)),
        OffsetTarget::MaxTimestamp => by_time(log.search_max_timestamp()),
    })
}

/// The latest epoch that is no later than `asked`, and where it ends.
pub async fn end_offset_for_epoch(
    replica: &Arc<Replica>,
    asked: Option<LeaderEpoch>,
    current: Option<LeaderEpoch>,
) -> Result<Option<(LeaderEpoch, Offset)>, ReplicaError> {
    let found = replica.with_log(|locked| {
        locked.partition().leader(current)?;
        Ok(asked.and_then(|epoch| locked.log.end_offset_for_epoch(epoch)))
    });
    found.await
}
