//! The clock of the whole world.

use std::cell::Cell;
use std::time::Duration;

use klamm_protocol::{Clock, Timestamp};

pub(crate) const TICK: Duration = Duration::from_millis(1);
const BEGINNING: Timestamp = Timestamp(1_700_000_000_000);

thread_local! {
    static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// The time since the run began.
pub(crate) fn now() -> Duration {
    NOW.get()
}

pub(crate) fn tick() {
    NOW.set(now() + TICK);
}

pub(crate) struct WallClock;

impl Clock for WallClock {
    fn now(&self) -> Timestamp {
        BEGINNING + now()
    }
}
