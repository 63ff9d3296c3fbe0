//! The time by which followers lag.
//!
//! A leader serves no fetch while its own write has stalled. That time must not count against its
//! followers, or a leader with a hung disk would remove the very replicas that could replace it.

use std::time::Duration;

/// A write that has taken this long has *stalled*. Work on many partitions then passes over its log.
pub const STALL: Duration = Duration::from_millis(100);

/// A clock that stands still while a write is stalled.
#[derive(Default)]
pub(crate) struct LagClock {
    write_started: Option<Duration>,
    /// How long the writes that have finished were stalled.
    stalled_for: Duration,
}

impl LagClock {
    pub(crate) fn is_writing(&self) -> bool {
        self.write_started.is_some()
    }

    pub(crate) fn write_started(&mut self, now: Duration) {
        assert!(!self.is_writing(), "one write is under way at a time");
        self.write_started = Some(now);
    }

    pub(crate) fn write_finished(&mut self, now: Duration) {
        self.stalled_for += self.present_stall(now);
        self.write_started = None;
    }

    pub(crate) fn read(&self, now: Duration) -> Duration {
        now.saturating_sub(self.stalled_for + self.present_stall(now))
    }

    fn present_stall(&self, now: Duration) -> Duration {
        self.write_started.map_or(Duration::ZERO, |started| now.saturating_sub(started + STALL))
    }
}
