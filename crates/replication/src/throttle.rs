//! Holds reassignments, moves between directories and compaction to a rate, to leave room for clients.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Time in which nothing was copied is made up for, up to this much of it.
const BURST: Duration = Duration::from_secs(1);
/// The longest that one copy holds up the next, so that a raised rate soon takes effect.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// One kind of a broker's throttled traffic. Replicas in sync count, and are never held back.
#[derive(Default)]
pub(crate) struct Throttle {
    /// When the bytes so far will have been paid for.
    free_at: Mutex<Option<Instant>>,
}

impl Throttle {
    pub(crate) fn record(&self, bytes: usize, bytes_per_second: u64, now: Instant) {
        let cost = Duration::from_secs_f64(bytes as f64 / bytes_per_second.max(1) as f64);
        let mut free_at = self.free_at.lock();
        let start = free_at.unwrap_or(now).max(now.checked_sub(BURST).unwrap_or(now));
        *free_at = Some((start + cost).min(now + LONGEST_PAUSE));
    }

    /// Records bytes that were copied, and waits until more may be.
    pub(crate) async fn pay(&self, bytes: u64, bytes_per_second: u64) {
        self.record(bytes as usize, bytes_per_second, Instant::now());
        if let Some(free_at) = self.holds_until(Instant::now()) {
            tokio::time::sleep_until(free_at).await;
        }
    }

    /// Until when a replica that is catching up has to wait, if it has to.
    pub(crate) fn holds_until(&self, now: Instant) -> Option<Instant> {
        self.free_at.lock().filter(|free_at| *free_at > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copying_whenever_allowed_averages_the_rate() {
        let (throttle, start) = (Throttle::default(), Instant::now());
        let mut copied = 0;
        for tick in 0..1000 {
            let now = start + Duration::from_millis(100) * tick;
            if throttle.holds_until(now).is_none() {
                throttle.record(350, 1000, now);
                copied += 350;
            }
        }
        assert!((99_000..=101_000).contains(&copied), "{copied} bytes in 100 seconds");
    }
}
