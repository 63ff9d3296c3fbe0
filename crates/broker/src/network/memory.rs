//! Bounds the memory that all connections together hold in requests and replies.
//!
//! Small ones are not counted, so nothing that other clients do can hold them up. A large one takes
//! its whole share at once, so no two wait for each other. A connection that is slow with its share
//! is closed, but only when another is waiting.

use std::time::Duration;

use futures_util::future::select_all;
use klamm_config::BrokerConfig;
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::{Instant, sleep_until, timeout};

/// Frames and replies up to this size are not counted.
pub(super) const UNCOUNTED: usize = 64 * 1024;
/// Nor are requests that take up to this much once decoded.
const UNCOUNTED_DECODED: usize = 512 * 1024;
/// Larger frames leave a quarter of the memory to the others.
const ORDINARY_FRAME: usize = 2 << 20;

/// How long a share is safe at the least.
pub(super) const GRACE: Duration = Duration::from_secs(1);
/// The slowest that a frame may arrive, and a reply leave, in bytes a second.
const SLOWEST_FRAME: f64 = 256.0 * 1024.0;
const SLOWEST_REPLY: f64 = 4.0 * 1024.0 * 1024.0;
/// How long a request may keep its share while it is served.
const SERVING_TIME: Duration = Duration::from_secs(10);
/// A reply exists before it asks for its share, so it cannot wait for long.
const REPLY_PATIENCE: Duration = Duration::from_millis(250);

pub(crate) struct Memory {
    frames: Pool,
    large_frames: Pool,
    decoded: Pool,
    replies: Pool,
}

struct Pool {
    size: usize,
    room: Semaphore,
    waiting: watch::Sender<usize>,
}

/// Memory that is counted until this is dropped.
pub(crate) struct Share<'a> {
    permits: Vec<(&'a Pool, SemaphorePermit<'a>)>,
    since: Instant,
}

impl Memory {
    pub(crate) fn new(config: &BrokerConfig) -> Self {
        let limit = config.queued_max_request_bytes.filter(|limit| *limit > 0);
        let limit = limit.unwrap_or(usize::MAX).min(Semaphore::MAX_PERMITS);
        Self {
            frames: Pool::new(limit),
            large_frames: Pool::new(limit - limit / 4),
            decoded: Pool::new(limit / 2),
            replies: Pool::new(limit / 2),
        }
    }

    /// Waits for room to read a frame into.
    pub(super) async fn for_frame(&self, length: usize) -> Share<'_> {
        let (length, mut permits) = (length.min(self.large_frames.size), Vec::new());
        if length > ORDINARY_FRAME {
            permits.push(self.large_frames.take(length).await);
        }
        permits.push(self.frames.take(length).await);
        Share::new(permits)
    }

    /// A share for a request of this weight if it needs one, or `Err` if it has to wait.
    pub(crate) fn try_for_decoded(&self, weight: usize) -> Result<Option<Share<'_>>, ()> {
        if weight <= UNCOUNTED_DECODED {
            return Ok(None);
        }
        Ok(Some(Share::new(vec![self.decoded.try_take(weight).ok_or(())?])))
    }

    pub(crate) async fn for_decoded(&self, weight: usize) -> Share<'_> {
        Share::new(vec![self.decoded.take(weight).await])
    }

    /// Counts `size` unsent bytes for as long as it runs, and completes if they have to go.
    pub(super) async fn hold_reply(&self, size: usize) {
        if size <= UNCOUNTED {
            return std::future::pending().await;
        }
        if let Ok(permit) = timeout(REPLY_PATIENCE, self.replies.take(size)).await {
            let share = Share::new(vec![permit]);
            share.wanted_after(share.due(size, SLOWEST_REPLY)).await;
        }
    }
}

impl Pool {
    fn new(size: usize) -> Self {
        Self { size, room: Semaphore::new(size), waiting: watch::Sender::new(0) }
    }

    /// What is larger than the pool takes all of it.
    fn permits(&self, bytes: usize) -> u32 {
        bytes.min(self.size).try_into().unwrap_or(u32::MAX)
    }

    fn try_take(&self, bytes: usize) -> Option<(&Self, SemaphorePermit<'_>)> {
        Some((self, self.room.try_acquire_many(self.permits(bytes)).ok()?))
    }

    async fn take(&self, bytes: usize) -> (&Self, SemaphorePermit<'_>) {
        if let Some(taken) = self.try_take(bytes) {
            return taken;
        }
        let _waiter = Waiter::new(&self.waiting);
        let permit = self.room.acquire_many(self.permits(bytes)).await;
        (self, permit.expect("the semaphore is never closed"))
    }
}

/// Counts itself among those that wait for a pool.
struct Waiter<'a>(&'a watch::Sender<usize>);

impl<'a> Waiter<'a> {
    fn new(waiting: &'a watch::Sender<usize>) -> Self {
        waiting.send_modify(|count| *count += 1);
        Self(waiting)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl<'a> Share<'a> {
    fn new(permits: Vec<(&'a Pool, SemaphorePermit<'a>)>) -> Self {
        Self { permits, since: Instant::now() }
    }

    /// Completes if a frame of which `received` bytes are here has to go, should no more come.
    pub(super) async fn stalled(&self, received: usize) {
        self.wanted_after(self.due(received, SLOWEST_FRAME).min(Instant::now() + GRACE)).await;
    }

    /// Completes if a request that is being served from now on has to go.
    pub(crate) async fn overdue(&self) {
        self.wanted_after(Instant::now() + SERVING_TIME).await;
    }

    fn due(&self, bytes: usize, per_second: f64) -> Instant {
        self.since + GRACE + Duration::from_secs_f64(bytes as f64 / per_second)
    }

    async fn wanted_after(&self, deadline: Instant) {
        sleep_until(deadline).await;
        let wanted = self.permits.iter().map(|(pool, _)| {
            let mut waiting = pool.waiting.subscribe();
            Box::pin(async move { waiting.wait_for(|count| *count > 0).await.is_ok() })
        });
        select_all(wanted).await;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn memory() -> Memory {
        Memory::new(&BrokerConfig::default())
    }

    #[tokio::test(start_paused = true)]
    async fn huge_frames_leave_room_for_ordinary_ones() {
        let memory = memory();
        let _huge = memory.for_frame(100 << 20).await;
        let mut next = Box::pin(memory.for_frame(100 << 20));
        assert!((&mut next).now_or_never().is_none());
        assert!(memory.for_frame(1 << 20).now_or_never().is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_frame_has_to_go_only_when_another_waits() {
        let memory = memory();
        let share = memory.for_frame(100 << 20).await;
        assert!(timeout(HOUR, share.stalled(1000)).await.is_err());
        tokio::select! {
            _ = memory.for_frame(100 << 20) => panic!("there is no room"),
            () = share.stalled(1000) => {}
        }
        assert!(timeout(HOUR, share.stalled(1000)).await.is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn an_unread_reply_is_kept_until_there_is_no_room() {
        let memory = memory();
        let mut first = Box::pin(memory.hold_reply(40 << 20));
        assert!(timeout(HOUR, &mut first).await.is_err());
        tokio::select! {
            () = first => {}
            () = memory.hold_reply(40 << 20) => panic!("the older reply should go"),
        }
    }
}
