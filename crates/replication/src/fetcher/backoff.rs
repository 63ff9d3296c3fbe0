//! How long a follower waits after a failure.
//!
//! Most failures mean only that one of the two brokers has not seen a change yet, so the first
//! retries come quickly and say nothing.

use std::time::Duration;

const FIRST_DELAY: Duration = Duration::from_millis(5);
/// This many failures in a row take several seconds, and are worth an operator's attention.
const LASTING: u32 = 12;

#[derive(Default)]
pub(super) struct Backoff {
    failures: u32,
}

pub(super) struct Retry {
    pub(super) after: Duration,
    /// True once in a run of failures.
    pub(super) is_lasting: bool,
}

impl Backoff {
    pub(super) fn fail(&mut self, longest: Duration) -> Retry {
        let delay = FIRST_DELAY.saturating_mul(2u32.saturating_pow(self.failures));
        self.failures = self.failures.saturating_add(1);
        Retry { after: delay.min(longest.max(FIRST_DELAY)), is_lasting: self.failures == LASTING }
    }
}
