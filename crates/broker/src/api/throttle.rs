//! Charges a request to its client's quotas.
//!
//! A client that is over a quota is answered at once, told how long to wait, and not read from
//! until then (KIP-219). A request's own time is known only afterwards, and counts for the next.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use klamm_metadata::QuotaKind;
use klamm_security::quota::Quota;
use tokio::time::Instant;

use super::Context;

impl Context<'_> {
    /// Charges `bytes` that were produced or fetched, and returns the reply's `throttle_time_ms`.
    pub(super) fn throttle_bytes(&self, kind: QuotaKind, bytes: usize) -> i32 {
        self.charge(kind, bytes as f64).max(self.throttle())
    }

    /// The `throttle_time_ms` of any other reply.
    pub(super) fn throttle(&self) -> i32 {
        self.charge(QuotaKind::Request, 0.0)
    }

    /// The most that one fetch may return, so that it alone does not earn a long silence. A client
    /// that is in debt gets a single batch, or each new connection would bring it a whole burst.
    pub(super) fn max_fetch_bytes(&self) -> usize {
        let Some(quota) = self.quota(QuotaKind::Fetch) else { return usize::MAX };
        let meters = &self.services.meters;
        let is_in_debt = meters.charge(quota, 0.0, Instant::now()).as_millis() > 0;
        if is_in_debt { 1 } else { meters.burst(quota) as usize }
    }

    /// Charges the time that `work` runs for, and not the time that it waits.
    pub(super) async fn timed<F: Future>(&self, mut work: Pin<&mut F>) -> F::Output {
        if self.quota(QuotaKind::Request).is_none() {
            return work.await;
        }
        let mut busy = Duration::ZERO;
        let output = poll_fn(|task| {
            let start = Instant::now();
            let poll = work.as_mut().poll(task);
            busy += start.elapsed();
            poll
        })
        .await;
        if let Some(quota) = self.quota(QuotaKind::Request) {
            self.services.meters.charge(quota, busy.as_secs_f64(), Instant::now());
        }
        output
    }

    fn quota(&self, kind: QuotaKind) -> Option<Quota> {
        self.allowance.get(kind).filter(|_| !self.is_exempt.load(Relaxed))
    }

    fn charge(&self, kind: QuotaKind, amount: f64) -> i32 {
        let Some(quota) = self.quota(kind) else {
            return 0;
        };
        let now = Instant::now();
        self.mute_for(self.services.meters.charge(quota, amount, now), now)
    }

    /// Stops reading from the client for `throttle`, and returns that as a `throttle_time_ms`.
    pub(super) fn mute_for(&self, throttle: Duration, now: Instant) -> i32 {
        let millis = throttle.as_millis();
        if millis > 0 {
            self.client.mute_until(now + Duration::from_millis(millis as u64));
        }
        millis.try_into().unwrap_or(i32::MAX)
    }
}
