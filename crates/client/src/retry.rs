//! Tries an operation again, for as long as the client's patience.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::Instant;

use crate::{Client, Result};

const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(10))
    .with_max_delay(Duration::from_millis(500))
    .without_max_times();

/// The pauses between the attempts of one operation.
pub(crate) struct Retries {
    started: Instant,
    patience: Duration,
    pauses: ExponentialBackoff,
}

impl Retries {
    pub(crate) fn new(patience: Duration) -> Self {
        Self { started: Instant::now(), patience, pauses: PAUSES.build() }
    }

    /// Returns false, at once, when there is no time for another attempt.
    pub(crate) async fn pause(&mut self) -> bool {
        let left = self.patience.saturating_sub(self.started.elapsed());
        if left.is_zero() {
            return false;
        }
        let Some(pause) = self.pauses.next() else { return false };
        tokio::time::sleep(pause.min(left)).await;
        true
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
                Err(error) if error.is_retriable() => error,
                result => return result,
            };
            if !retries.pause().await {
                return Err(error);
            }
        }
    }
}
