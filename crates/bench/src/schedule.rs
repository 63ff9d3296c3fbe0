//! Times one operation after another, on a fixed schedule.
//!
//! An operation that must wait for the one before it is timed from when it was due, so a stall
//! counts against every operation that it delays. One that is on time is timed from when the
//! generator wakes.

use std::num::NonZeroU32;
use std::thread;
use std::time::{Duration, Instant};

use crate::error::Result;

#[derive(clap::Args)]
pub(crate) struct Pace {
    /// Operations in a second. Without it, each follows the last at once.
    #[arg(long)]
    rate: Option<NonZeroU32>,
    #[arg(long)]
    seconds: f64,
}

pub(crate) struct Schedule {
    interval: Option<Duration>,
    due: Instant,
    end: Instant,
    latencies: Vec<Duration>,
}

impl Schedule {
    pub(crate) fn start(pace: &Pace) -> Result<Self> {
        let interval = pace.rate.map(|rate| Duration::from_secs(1) / rate.get());
        let due = Instant::now();
        let end = due + Duration::try_from_secs_f64(pace.seconds)?;
        Ok(Self { interval, due, end, latencies: Vec::new() })
    }

    pub(crate) fn is_over(&self) -> bool {
        !self.latencies.is_empty() && self.due >= self.end
    }

    /// Returns when to start the clock. It blocks, because tokio's timer ticks in milliseconds.
    pub(crate) fn wait_for_next(&mut self) -> Instant {
        self.due = self.interval.map_or_else(Instant::now, |interval| self.due + interval);
        let Some(pause) = self.due.checked_duration_since(Instant::now()) else { return self.due };
        thread::sleep(pause);
        Instant::now()
    }

    pub(crate) fn record(&mut self, latency: Duration) {
        self.latencies.push(latency);
    }

    /// Prints, as JSON, the median and the 99th percentile in milliseconds.
    pub(crate) fn report(self) {
        let mut latencies = self.latencies;
        latencies.sort_unstable();
        let [p50, p99] = [50, 99].map(|percent| {
            latencies[(latencies.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3
        });
        println!(r#"{{"p50": {p50}, "p99": {p99}}}"#);
    }
}
