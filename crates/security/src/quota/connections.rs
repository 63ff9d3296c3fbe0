//! Limits how fast connections are made: to a broker, to a listener, and from an address (KIP-612).

use std::net::IpAddr;
use std::time::Duration;

use klamm_config::{BrokerConfig, ListenerName};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::debts::Debts;
use super::{burst_window, time_to_pay};

/// The connections that count towards one rate.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConnectionsTo {
    Broker,
    Listener(ListenerName),
}

/// The connections that were made to one broker lately.
pub struct ConnectionRates {
    burst_window: Duration,
    /// As in Kafka, no connection waits for longer than `quota.window.size.seconds`.
    longest_delay: Duration,
    accepted: Mutex<Debts<ConnectionsTo>>,
    by_address: Mutex<Debts<IpAddr>>,
}

impl ConnectionRates {
    pub fn new(config: &BrokerConfig) -> Self {
        Self {
            burst_window: burst_window(config),
            longest_delay: config.quota_window_size,
            accepted: Mutex::default(),
            by_address: Mutex::default(),
        }
    }

    /// Counts a connection towards `max.connection.creation.rate`, and returns how long it has to
    /// wait before it is served.
    pub fn record(&self, target: ConnectionsTo, per_second: f64, now: Instant) -> Duration {
        let mut debts = self.accepted.lock();
        let debt = debts.get(&target, now) + 1.0;
        // What the longest delay does not pay off is forgiven, or a flood would be felt for hours.
        let most = per_second * (self.burst_window + self.longest_delay).as_secs_f64();
        debts.set(target, debt.min(most), per_second, now);
        self.delay(debt, per_second)
    }

    /// Counts a connection towards its address's `connection_creation_rate`, if that allows it.
    /// Otherwise the error is how long to hold the connection before closing it.
    pub fn admit(&self, address: IpAddr, per_second: f64, now: Instant) -> Result<(), Duration> {
        let mut debts = self.by_address.lock();
        let debt = debts.get(&address, now) + 1.0;
        let delay = self.delay(debt, per_second);
        if !delay.is_zero() {
            return Err(delay);
        }
        debts.set(address, debt, per_second, now);
        Ok(())
    }

    fn delay(&self, debt: f64, per_second: f64) -> Duration {
        let excess = debt - per_second * self.burst_window.as_secs_f64();
        time_to_pay(excess, per_second, self.longest_delay)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn rates() -> ConnectionRates {
        ConnectionRates::new(&BrokerConfig::default())
    }

    #[test]
    fn a_listener_that_waits_as_told_accepts_at_its_rate() {
        let (rates, start) = (rates(), Instant::now());
        let (mut now, mut accepted) = (start, 0);
        while now - start < 100 * SECOND {
            now += rates.record(ConnectionsTo::Broker, 20.0, now);
            accepted += 1;
        }
        assert!((2200..=2201).contains(&accepted), "{accepted} in 100 s and one burst");
    }

    #[test]
    fn a_flood_delays_by_one_window_at_most_and_is_soon_forgotten() {
        let (rates, now) = (rates(), Instant::now());
        let delays = (0..10_000).map(|_| rates.record(ConnectionsTo::Broker, 1.0, now));
        assert_eq!(delays.max(), Some(SECOND));
        assert_eq!(rates.record(ConnectionsTo::Broker, 1.0, now + 2 * SECOND), Duration::ZERO);
    }

    #[test]
    fn an_address_gets_its_rate_however_often_it_tries() {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (rates, start, rate) = (rates(), Instant::now(), rng.u32(0..10));
            let (mut now, mut admitted) = (start, 0);
            while now - start < 50 * SECOND {
                admitted += u32::from(rates.admit([10, 0, 0, 1].into(), rate.into(), now).is_ok());
                now += Duration::from_millis(rng.u64(0..50));
            }
            let allowed = 60 * rate;
            assert!((allowed.saturating_sub(2)..=allowed).contains(&admitted), "seed {seed}");
            assert_eq!(rates.admit([10, 0, 0, 2].into(), 1.0, now), Ok(()));
        }
    }
}
