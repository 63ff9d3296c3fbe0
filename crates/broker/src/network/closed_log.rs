//! Tells the operator of connections that ended badly, without letting clients flood the log.

use std::collections::HashSet;
use std::net::IpAddr;
use std::time::Duration;

use klamm_protocol::FrameError;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::client::Client;
use super::closed::Closed;

/// In this time, a request that is not served is logged once for each host, API and version.
const PERIOD: Duration = Duration::from_secs(60);
const MAX_LINES_IN_PERIOD: usize = 20;

#[derive(Default)]
pub(crate) struct ClosedLog(Mutex<Option<Period>>);

struct Period {
    start: Instant,
    logged: HashSet<(IpAddr, Option<(i16, i16)>)>,
}

impl ClosedLog {
    pub(super) fn log(&self, client: &Client, closed: &Closed) {
        let address = client.address;
        match closed {
            Closed::Frame(error @ FrameError::Unencodable(_))
                if self.is_news(address.ip(), None) =>
            {
                tracing::error!("Closed the connection from {address}: {error}. This is a bug");
            }
            Closed::NotServed { key, version, .. }
                if self.is_news(address.ip(), Some((*key, *version))) =>
            {
                tracing::warn!("Closed the connection from {address}: {closed}");
            }
            Closed::Frame(_) | Closed::Unauthenticated(_) | Closed::HeldMemory => {
                tracing::info!("Closed the connection from {address}: {closed}");
            }
            _ => {
                let user = client.principal().name();
                tracing::debug!("The connection of {user:?} from {address} ended: {closed}");
            }
        }
    }

    fn is_news(&self, host: IpAddr, request: Option<(i16, i16)>) -> bool {
        let mut period = self.0.lock();
        period.take_if(|period| period.start.elapsed() >= PERIOD);
        let Period { logged, .. } =
            period.get_or_insert_with(|| Period { start: Instant::now(), logged: HashSet::new() });
        logged.len() < MAX_LINES_IN_PERIOD && logged.insert((host, request))
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_period_has_one_line_for_each_fault_up_to_its_limit() {
        let (log, host) = (ClosedLog::default(), Ipv4Addr::LOCALHOST.into());
        for _ in 0..2 {
            assert!(log.is_news(host, 0, 99) && !log.is_news(host, 0, 99));
            let lines = (0..100).filter(|&version| log.is_news(host, 1, version)).count();
            assert_eq!(lines, MAX_LINES_IN_PERIOD - 1);
            tokio::time::advance(PERIOD).await;
        }
    }
}
