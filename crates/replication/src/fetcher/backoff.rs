//! How long a follower waits after a failure.
//!
//! Most failures mean only that one of the two brokers has not seen a change yet, so the first
//! retries come quickly and say nothing.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

const FIRST_DELAY: Duration = Duration::from_millis(5);
/// The longest delay is a setting, which is applied at each failure.
const DELAYS: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(FIRST_DELAY).without_max_delay().without_max_times();
/// This many failures in a row take several seconds, and are worth an operator's attention.
const LASTING: u32 = 12;

pub(super) struct Backoff {
    delays: ExponentialBackoff,
    failures: u32,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { delays: DELAYS.build(), failures: 0 }
    }
}

pub(super) struct Retry {
    pub(super) after: Duration,
    /// True once in a run of failures.
    pub(super) is_lasting: bool,
}

impl Backoff {
    pub(super) fn fail(&mut self, longest: Duration) -> Retry {
        let delay = self.delays.next().expect("the delays never end");
        self.failures = self.failures.saturating_add(1);
        Retry { after: delay.min(longest.max(FIRST_DELAY)), is_lasting: self.failures == LASTING }
    }
}
