//! A run's session with the store, which expires when the store has not heard from it.

use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::BrokerId;
use klamm_store::{MemoryClient, MemoryStore, WriteFault};
use tracing::info;

use crate::machine::chance::{latency, millis, pick};
use crate::machine::process::wake_after;
use crate::machine::time::now;

const TIMEOUT: Duration = Duration::from_millis(700);

pub(crate) struct Session {
    pub(super) client: Arc<MemoryClient>,
    broker: BrokerId,
    /// `None` from its expiry until the store hears of the broker again.
    expires_at: Option<Duration>,
    is_abandoned: bool,
    cut_until: Option<Duration>,
    slow_until: Option<Duration>,
    delayed_until: Option<Duration>,
}

impl Session {
    pub(super) fn new(broker: BrokerId, store: &MemoryStore) -> Self {
        let client = store.connect();
        client.set_jitter(|| wake_after(latency(0..=2)));
        let (expires_at, cut_until, slow_until, delayed_until) = <_>::default();
        Self {
            client,
            broker,
            expires_at,
            is_abandoned: false,
            cut_until,
            slow_until,
            delayed_until,
        }
    }

    pub(crate) fn expire(&self) {
        info!("A session of broker {} expires", self.broker);
        self.client.expire();
    }

    pub(crate) fn cut(&mut self, until: Duration) {
        self.client.disconnect();
        self.cut_until = self.cut_until.max(Some(until));
    }

    /// Puts the broker on a slow server, which lags behind the ensemble.
    pub(crate) fn slow(&mut self, until: Duration) {
        self.client.lag();
        self.client.set_latency(millis(0..=100));
        self.slow_until = Some(until);
    }

    /// Leaves the broker with no answer to its next writes. One may apply as late as `until`.
    pub(crate) fn leave_in_doubt(&mut self, until: Duration) {
        for _ in 0..fastrand::u8(1..=4) {
            self.client.inject(pick(&[
                WriteFault::LoseRequest,
                WriteFault::LoseReply,
                WriteFault::Delay,
            ]));
        }
        self.delayed_until = Some(until);
    }

    pub(super) fn heartbeat(&mut self) {
        if self.cut_until.is_none() {
            self.expires_at = Some(now() + TIMEOUT);
        }
    }

    pub(super) fn abandon(&mut self) {
        self.is_abandoned = true;
    }

    /// Says whether anything more can come of the session.
    pub(super) fn step(&mut self) -> bool {
        let is_over = |end: &mut Option<Duration>| end.take_if(|end| *end <= now()).is_some();
        if is_over(&mut self.cut_until) {
            self.client.reconnect();
        }
        if is_over(&mut self.slow_until) {
            self.client.set_latency(Duration::ZERO);
            self.client.stop_lagging();
        }
        if is_over(&mut self.delayed_until) {
            self.client.deliver();
        }
        if is_over(&mut self.expires_at) {
            self.expire();
        }
        !self.is_abandoned || self.expires_at.is_some()
    }
}
