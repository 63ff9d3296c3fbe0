//! Tries an operation again, for as long as the client's patience.

use std::time::Duration;

use tokio::time::Instant;

use crate::{Client, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// The pauses between the attempts of one operation.
pub(crate) struct Retries {
    started: Instant,
    patience: Duration,
    pause: Duration,
}

impl Retries {
    pub(crate) fn new(patience: Duration) -> Self {
        Self { started: Instant::now(), patience, pause: FIRST_PAUSE }
    }

    /// Returns false, at once, when there is no time for another attempt.
    pub(crate) async fn pause(&mut self) -> bool {
        let left = self.patience.saturating_sub(self.started.elapsed());
        if !left.is_zero() {
            tokio::time::sleep(self.pause.min(left)).await;
            self.pause = LONGEST_PAUSE.min(self.pause * 2);
        }
        !left.is_zero()
    }
}

impl Client {
    /// Repeats `attempt` while its failure is one that passes.
    pub(crate) async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut retries = Retries::new(self.patience);
        loop {
            let error = match attempt().await {
                Err(error) if error.is_passing() => error,
                result => return result,
            };
            if !retries.pause().await {
                return Err(error);
            }
        }
    }
}
