//! Looks up offsets on a leader: by time, at the ends of the log, and by leader epoch.

use klamm_blocking::blocking;
use klamm_log::TimeSearch;
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

use super::Replica;
use crate::{Isolation, ReplicaError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OffsetTarget {
    Earliest,
    Latest,
    /// The first record that is no older.
    Time(Timestamp),
    MaxTimestamp,
    /// The last record in tiered storage, where we keep none.
    LatestTiered,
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

enum Lookup {
    Done(Option<ListedOffset>),
    Search { search: TimeSearch, limit: Offset, is_settled: bool },
}

impl Replica {
    pub async fn list_offset(
        &self,
        query: OffsetQuery,
    ) -> Result<Option<ListedOffset>, ReplicaError> {
        let (search, limit, is_settled) = match self.begin_lookup(query)? {
            Lookup::Done(found) => return Ok(found),
            Lookup::Search { search, limit, is_settled } => (search, limit, is_settled),
        };
        // The permit goes with the work, which runs on if the client hangs up.
        let permit = self.host.time_searches.clone().acquire_owned().await;
        let found = blocking(move || {
            let found = search.run();
            drop(permit);
            found
        });
        let found = found.await.map_err(|error| self.job_failed(error))?;
        match found.filter(|found| found.offset < limit) {
            Some(it) => Ok(Some(ListedOffset {
                offset: it.offset,
                timestamp: it.timestamp,
                leader_epoch: it.leader_epoch,
            })),
            None if is_settled => Ok(None),
            None => Err(ReplicaError::OffsetNotAvailable),
        }
    }

    fn begin_lookup(&self, query: OffsetQuery) -> Result<Lookup, ReplicaError> {
        let mut state = self.lock()?;
        let bounds = state.bounds();
        let (log, leading) = state.leading(query.leader_epoch)?;
        let limit = query.isolation.map_or(log.end_offset(), |isolation| bounds.limit(isolation));
        // Until the watermark reaches the epoch's start, the last leader may have shown a consumer
        // a later one. An answer from it could go backwards (KIP-207).
        let is_settled =
            query.isolation.is_none() || bounds.high_watermark >= leading.leader.epoch_start;
        let untimed = |offset, leader_epoch| {
            Ok(Lookup::Done(Some(ListedOffset {
                offset,
                timestamp: Timestamp::NONE,
                leader_epoch,
            })))
        };
        let search = match query.target {
            OffsetTarget::Earliest => {
                return untimed(log.start_offset(), log.epoch_at(log.start_offset()));
            }
            OffsetTarget::Latest if is_settled => {
                return untimed(limit, Some(leading.leader.epoch));
            }
            OffsetTarget::Latest => return Err(ReplicaError::OffsetNotAvailable),
            OffsetTarget::LatestTiered => return Ok(Lookup::Done(None)),
            OffsetTarget::Time(time) => log.search_time(time),
            OffsetTarget::MaxTimestamp => log.search_max_timestamp(),
        };
        Ok(Lookup::Search { search, limit, is_settled })
    }

    /// The latest epoch that is no later than `asked`, and where it ends.
    pub fn end_offset_for_epoch(
        &self,
        asked: Option<LeaderEpoch>,
        current: Option<LeaderEpoch>,
    ) -> Result<Option<(LeaderEpoch, Offset)>, ReplicaError> {
        let mut state = self.lock()?;
        let (log, _) = state.leading(current)?;
        Ok(asked.and_then(|epoch| log.end_offset_for_epoch(epoch)))
    }
}
