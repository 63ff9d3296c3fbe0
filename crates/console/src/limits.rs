//! How many HTTP connections there may be, and how slow a client may be.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

const MAX_CONNECTIONS: usize = 256;
const MAX_CONNECTIONS_PER_ADDRESS: usize = 64;
/// How long a client may take over a handshake, a head or a body, and leave a reply unread.
pub(crate) const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

/// The number of connections from each address.
#[derive(Clone, Default)]
pub(crate) struct ConnectionCounts(Arc<Mutex<BTreeMap<IpAddr, usize>>>);

/// Counts one connection against the limits, until it is dropped.
pub(crate) struct ConnectionPermit {
    counts: ConnectionCounts,
    pub(crate) address: IpAddr,
}

impl ConnectionCounts {
    pub(crate) fn take(&self, address: IpAddr) -> Option<ConnectionPermit> {
        let mut counts = self.0.lock();
        let is_full = counts.values().sum::<usize>() >= MAX_CONNECTIONS
            || counts.get(&address).is_some_and(|count| *count >= MAX_CONNECTIONS_PER_ADDRESS);
        (!is_full).then(|| {
            *counts.entry(address).or_default() += 1;
            ConnectionPermit { counts: self.clone(), address }
        })
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        let mut counts = self.counts.0.lock();
        counts.entry(self.address).and_modify(|count| *count -= 1);
        counts.retain(|_, count| *count > 0);
    }
}
