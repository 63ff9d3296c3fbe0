//! Slows down the guessing of passwords, address by address.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use tokio::time::Instant;

const WINDOW: Duration = Duration::from_secs(60);
const MAX_FAILURES: u32 = 10;
const MAX_ADDRESSES: usize = 4096;

/// For each source, when its window began and how many attempts have not succeeded since.
#[derive(Default)]
pub(super) struct Attempts(BTreeMap<IpAddr, (Instant, u32)>);

impl Attempts {
    /// Whether an attempt may be made. It counts as failed until it has succeeded, so that many at
    /// once gain nothing.
    pub(super) fn begin(&mut self, address: IpAddr, now: Instant) -> bool {
        self.0.retain(|_, (began, failures)| now < *began + WINDOW && *failures > 0);
        if self.0.len() >= MAX_ADDRESSES {
            let oldest = self.0.iter().min_by_key(|(_, (began, _))| began).map(|it| *it.0);
            self.0.retain(|source, _| Some(*source) != oldest);
        }
        let (_, failures) = self.0.entry(source(address)).or_insert((now, 0));
        let is_allowed = *failures < MAX_FAILURES;
        *failures += u32::from(is_allowed);
        is_allowed
    }

    pub(super) fn succeed(&mut self, address: IpAddr) {
        self.0.entry(source(address)).and_modify(|(_, count)| *count = count.saturating_sub(1));
    }
}

/// One IPv6 client usually has a whole /64.
fn source(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from(address.to_bits() >> 64 << 64).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_failures_shut_out_one_network_for_a_minute() {
        let (mut attempts, start) = (Attempts::default(), Instant::now());
        let mut begin = |address: &str, now| attempts.begin(address.parse().unwrap(), now);
        assert!((0..MAX_FAILURES).all(|host| begin(&format!("2001:db8::{host}"), start)));
        assert!(!begin("2001:db8::ff", start + WINDOW / 2));
        assert!(begin("2001:db8:1::1", start + WINDOW / 2));
        assert!(begin("2001:db8::ff", start + WINDOW));
    }

    #[test]
    fn a_success_costs_no_attempt_and_excuses_no_failure() {
        let (mut attempts, now) = (Attempts::default(), Instant::now());
        let address = "192.0.2.1".parse().unwrap();
        for _ in 0..MAX_FAILURES {
            assert!(attempts.begin(address, now));
            attempts.succeed(address);
            assert!(attempts.begin(address, now));
        }
        assert!(!attempts.begin(address, now));
    }
}
