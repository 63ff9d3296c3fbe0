//! Reads one chunk of a partition, from the start or the end of its unread offsets.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use klamm_client::{Client, FetchOptions, OffsetSpec, only};
use klamm_protocol::{ErrorCode, Offset, TopicPartition};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::events::Progress;
use super::matcher::{Matcher, Searched};
use super::matches::{Direction, Matches};
use super::request::all_offsets;
use crate::failure::Failure;
use crate::viewer::Viewer;

const MAX_BYTES: u64 = 1 << 30;
pub(super) const MAX_TIME: Duration = Duration::from_secs(60);
/// What a search reads of one partition before it turns to the next.
const CHUNK_BYTES: u64 = 1 << 20;
/// A page of small messages needs little, and a search wants few requests.
const BROWSING_FETCH: i32 = 128 * 1024;
const SEARCHING_FETCH: i32 = 1 << 20;
/// A log can be read only forwards, so going backwards takes windows of offsets. They grow by this.
const WINDOW_GROWTH: i64 = 4;
const FIRST_WINDOW: i64 = 256;
const SMALL_MESSAGE: u64 = 64;

pub(super) struct Reader {
    pub(super) viewer: Viewer,
    pub(super) client: Client,
    pub(super) matcher: Arc<Matcher>,
    pub(super) direction: Direction,
    pub(super) progress: Mutex<Progress>,
    pub(super) began: Instant,
}

impl Reader {
    pub(super) fn is_over_budget(&self) -> bool {
        self.bytes() >= MAX_BYTES || self.began.elapsed() >= MAX_TIME
    }

    fn bytes(&self) -> u64 {
        self.progress.lock().bytes
    }

    /// Finds up to `limit` matches, and takes what it has gone through off `unread`.
    pub(super) async fn read_chunk(
        &self,
        key: &TopicPartition,
        unread: &mut Range<Offset>,
        limit: usize,
    ) -> Result<Matches, Failure> {
        let (mut found, start) = (Matches::new(self.direction, limit), self.bytes());
        let is_search = !self.matcher.filter.is_empty();
        let mut window =
            if is_search { self.search_window() } else { FIRST_WINDOW.min(limit as i64) };
        let before = unread.end - unread.start;
        while !unread.is_empty() && found.room() > 0 && !self.is_over_budget() {
            match self.direction {
                Direction::Forwards => {
                    let searched = self.search(key, unread.clone(), found.room()).await?;
                    unread.start = searched.next;
                    found.append(searched.matches);
                }
                Direction::Backwards => self.step_back(key, unread, window, &mut found).await?,
            }
            if is_search && self.bytes() - start >= CHUNK_BYTES {
                break;
            }
            window = window.saturating_mul(WINDOW_GROWTH);
        }
        self.progress.lock().scanned += before - (unread.end - unread.start);
        self.rewind(unread, found.lost.get(&key.partition));
        Ok(found)
    }

    /// Puts back what lies beyond `edge`, where matches were found and not kept.
    pub(super) fn rewind(&self, unread: &mut Range<Offset>, edge: Option<&Offset>) {
        let Some(&edge) = edge else { return };
        let own = match self.direction {
            Direction::Forwards => &mut unread.start,
            Direction::Backwards => &mut unread.end,
        };
        self.progress.lock().scanned -= (std::mem::replace(own, edge) - edge).abs();
    }

    /// As many offsets as make a chunk, going by what has been read so far.
    fn search_window(&self) -> i64 {
        let Progress { scanned, bytes, .. } = *self.progress.lock();
        match bytes.checked_div(scanned.unsigned_abs()) {
            Some(each) => (CHUNK_BYTES / each.max(SMALL_MESSAGE) + 1).cast_signed(),
            None => FIRST_WINDOW,
        }
    }

    /// Reads the last `window` offsets of `unread`. If the budget ends first, they stay unread.
    async fn step_back(
        &self,
        key: &TopicPartition,
        unread: &mut Range<Offset>,
        window: i64,
        found: &mut Matches,
    ) -> Result<(), Failure> {
        let start = unread.start.max(unread.end + -window);
        let (mut next, mut newest) = (start, Matches::new(self.direction, found.room()));
        while next < unread.end {
            if self.is_over_budget() {
                return Ok(());
            }
            let searched = self.search(key, next..unread.end, usize::MAX).await?;
            next = searched.next;
            newest.prepend(searched.matches.into_iter().rev());
        }
        unread.end = start;
        found.lost = newest.lost;
        found.append(newest.kept);
        Ok(())
    }

    /// Fetches once from the start of `offsets`.
    async fn search(
        &self,
        key: &TopicPartition,
        offsets: Range<Offset>,
        limit: usize,
    ) -> Result<Searched, Failure> {
        let size = if self.matcher.filter.is_empty() { BROWSING_FETCH } else { SEARCHING_FETCH };
        let options = FetchOptions {
            max_wait: Duration::from_millis(100),
            partition_max_bytes: size,
            ..FetchOptions::default()
        };
        let in_partition = |error| Failure::from(error).in_partition(key.partition);
        let fetched = self.client.fetch(&[(key.clone(), offsets.start)].into(), options).await;
        let fetched = match only(fetched) {
            Err(error) if error.code() == Some(ErrorCode::OffsetOutOfRange) => {
                return self.skip_deleted(key, offsets).await?.ok_or_else(|| in_partition(error));
            }
            fetched => fetched.map_err(in_partition)?,
        };
        let (matcher, partition) = (self.matcher.clone(), key.partition);
        let search = move || matcher.search(&fetched, partition, offsets, limit);
        let searched = self.viewer.site.compute(search).await.map_err(in_partition)?;
        self.progress.lock().bytes += searched.bytes;
        Ok(searched)
    }

    /// Passes over offsets that retention has removed since the scan began, if that is why they
    /// are out of range.
    async fn skip_deleted(
        &self,
        key: &TopicPartition,
        offsets: Range<Offset>,
    ) -> Result<Option<Searched>, Failure> {
        let keys = std::slice::from_ref(key);
        let start = all_offsets(&self.client, keys, OffsetSpec::Earliest).await?[key];
        let skipped = Searched { matches: <_>::default(), next: start.min(offsets.end), bytes: 0 };
        Ok((start > offsets.start).then_some(skipped))
    }
}
