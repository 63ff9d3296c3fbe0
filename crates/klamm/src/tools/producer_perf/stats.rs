//! Counts acknowledged records, and prints progress and summaries.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use tokio::time::Instant;

const MIB: f64 = (1 << 20) as f64;

pub(super) struct Report {
    interval: Duration,
    warmup: u64,
    total: Stats,
    /// Since the last line of progress.
    window: Stats,
    /// Since the end of the warm-up, if there is one.
    steady: Option<Stats>,
    has_announced_steady: bool,
}

impl Report {
    pub(super) fn new(start: Instant, interval: Duration, warmup: u64) -> Self {
        let (total, window) = (Stats::new(start), Stats::new(start));
        Self { interval, warmup, total, window, steady: None, has_announced_steady: false }
    }

    /// Takes when each record was due, and its size.
    pub(super) fn add(&mut self, records: &[(Instant, usize)], now: Instant) -> io::Result<()> {
        for &(due, bytes) in records {
            if self.warmup > 0 && self.total.count == self.warmup {
                self.steady = Some(Stats::new(due));
            }
            let latency = (now - due).as_millis() as u64;
            for stats in [&mut self.total, &mut self.window].into_iter().chain(&mut self.steady) {
                stats.add(latency, bytes);
            }
        }
        if now - self.window.start < self.interval {
            return Ok(());
        }
        if self.steady.is_some() && !self.has_announced_steady {
            self.has_announced_steady = true;
            writeln!(io::stdout(), "In steady state.")?;
        }
        let window = std::mem::replace(&mut self.window, Stats::new(now));
        writeln!(io::stdout(), "{}", window.progress(now))
    }

    pub(super) fn finish(self, now: Instant) -> io::Result<()> {
        writeln!(io::stdout(), "{}", self.total.summary("", now))?;
        self.steady
            .map_or(Ok(()), |it| writeln!(io::stdout(), "{}", it.summary(" steady state", now)))
    }
}

struct Stats {
    start: Instant,
    count: u64,
    bytes: u64,
    /// How many records took each number of milliseconds.
    latencies: BTreeMap<u64, u64>,
}

impl Stats {
    fn new(start: Instant) -> Self {
        Self { start, count: 0, bytes: 0, latencies: BTreeMap::new() }
    }

    fn add(&mut self, latency: u64, bytes: usize) {
        self.count += 1;
        self.bytes += bytes as u64;
        *self.latencies.entry(latency).or_default() += 1;
    }

    /// Records and MiB a second, and the mean and the greatest latency.
    fn figures(&self, now: Instant) -> [f64; 4] {
        let seconds = (now - self.start).as_secs_f64();
        let waited: u64 = self.latencies.iter().map(|(millis, count)| millis * count).sum();
        let max = self.latencies.keys().next_back().copied().unwrap_or(0);
        let count = self.count as f64;
        [count / seconds, self.bytes as f64 / MIB / seconds, waited as f64 / count, max as f64]
    }

    /// The latency of the first record that is not among the fastest `per_mille`.
    fn percentile(&self, per_mille: u64) -> u64 {
        let mut seen = 0;
        let found = self.latencies.iter().find(|(_, count)| {
            seen += **count;
            seen > self.count * per_mille / 1000
        });
        found.map_or(0, |(millis, _)| *millis)
    }

    fn progress(&self, now: Instant) -> String {
        let (count, [rate, mib, mean, max]) = (self.count, self.figures(now));
        format!(
            "{count} records sent, {rate:.1} records/sec ({mib:.2} MB/sec), {mean:.1} ms avg \
             latency, {max:.1} ms max latency."
        )
    }

    fn summary(&self, label: &str, now: Instant) -> String {
        let (count, [rate, mib, mean, max]) = (self.count, self.figures(now));
        let [p50, p95, p99, p999] = [500, 950, 990, 999].map(|rank| self.percentile(rank));
        format!(
            "{count}{label} records sent, {rate:.6} records/sec ({mib:.2} MB/sec), {mean:.2} ms avg \
             latency, {max:.2} ms max latency, {p50} ms 50th, {p95} ms 95th, {p99} ms 99th, {p999} \
             ms 99.9th."
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_has_the_rates_and_the_percentiles() {
        let start = Instant::now();
        let mut stats = Stats::new(start);
        (1..=1000).rev().for_each(|latency| stats.add(latency, 1 << 20));
        assert_eq!(
            stats.summary("", start + Duration::from_secs(4)),
            "1000 records sent, 250.000000 records/sec (250.00 MB/sec), 500.50 ms avg latency, \
             1000.00 ms max latency, 501 ms 50th, 951 ms 95th, 991 ms 99th, 1000 ms 99.9th."
        );
    }
}
