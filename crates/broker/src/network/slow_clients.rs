//! Decides when a connection is closed for holding reserved memory too long.
//!
//! A connection may be as slow as it likes while no other waits for memory. Each future here
//! completes once the connection is past its deadline and another connection is waiting.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep_until, timeout};

use super::memory::{LARGEST_UNCOUNTED, Memory, Reservation};
use super::transport::Transport;

/// How long any reservation may be kept, and how long a frame may pause.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
/// The slowest that a frame may arrive, and a reply leave, in bytes a second.
const SLOWEST_FRAME: f64 = 256.0 * 1024.0;
const SLOWEST_REPLY: f64 = 4.0 * 1024.0 * 1024.0;
/// How long a request may keep its reservation while it is served.
const MAX_SERVING_TIME: Duration = Duration::from_secs(10);
/// A reply takes its memory before it has a reservation, so it may not wait long for one.
const MAX_REPLY_WAIT: Duration = Duration::from_millis(250);

/// Completes if a frame of which `received` bytes have arrived is too slow, should no more come.
pub(super) async fn frame_stalled(reservation: &Reservation<'_>, received: usize) {
    let too_slow = transfer_deadline(reservation, received, SLOWEST_FRAME);
    let paused_too_long = Instant::now() + GRACE_PERIOD;
    needed_after(reservation, too_slow.min(paused_too_long)).await;
}

/// Completes if a request that is served from now on takes too long.
pub(crate) async fn request_overdue(reservation: &Reservation<'_>) {
    needed_after(reservation, Instant::now() + MAX_SERVING_TIME).await;
}

/// Reserves memory for `size` unsent bytes for as long as it runs. Completes if there is no room
/// for them, or if the client reads them too slowly.
pub(super) async fn reply_unread(memory: &Memory, size: usize) {
    if size <= LARGEST_UNCOUNTED {
        return std::future::pending().await;
    }
    if let Ok(reservation) = timeout(MAX_REPLY_WAIT, memory.for_reply(size)).await {
        needed_after(&reservation, transfer_deadline(&reservation, size, SLOWEST_REPLY)).await;
    }
}

/// Whether a client sent nothing while its frame waited a whole grace period for memory. Such a
/// connection gets no second grace period, so that many of them cannot block the queue.
pub(super) fn was_silent_while_waiting(since: Instant, transport: &impl Transport) -> bool {
    // Unconstrained, or a task that has used up its turn would see a readable socket as silent.
    let readable = tokio::task::unconstrained(transport.readable());
    since.elapsed() >= GRACE_PERIOD && readable.now_or_never().is_none()
}

fn transfer_deadline(reservation: &Reservation<'_>, bytes: usize, per_second: f64) -> Instant {
    reservation.since() + GRACE_PERIOD + Duration::from_secs_f64(bytes as f64 / per_second)
}

async fn needed_after(reservation: &Reservation<'_>, deadline: Instant) {
    sleep_until(deadline).await;
    reservation.needed_by_another().await;
}

#[cfg(test)]
mod tests {
    use klamm_config::BrokerConfig;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test(start_paused = true)]
    async fn a_stalled_frame_is_closed_only_when_another_waits() {
        let memory = Memory::new(&BrokerConfig::default());
        let reservation = memory.for_frame(100 << 20).await;
        assert!(timeout(HOUR, frame_stalled(&reservation, 1000)).await.is_err());
        tokio::select! {
            _ = memory.for_frame(100 << 20) => panic!("there is no room"),
            () = frame_stalled(&reservation, 1000) => {}
        }
        assert!(timeout(HOUR, frame_stalled(&reservation, 1000)).await.is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn an_unread_reply_is_kept_until_there_is_no_room() {
        let memory = Memory::new(&BrokerConfig::default());
        let mut first = Box::pin(reply_unread(&memory, 40 << 20));
        assert!(timeout(HOUR, &mut first).await.is_err());
        tokio::select! {
            () = first => {}
            () = reply_unread(&memory, 40 << 20) => panic!("the older reply should go"),
        }
    }
}
