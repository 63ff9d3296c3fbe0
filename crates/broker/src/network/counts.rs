//! Counts a broker's open connections, and refuses those beyond its limits.
//!
//! Connections to the inter-broker listener are counted apart and have file descriptors in reserve,
//! so that clients cannot lock replication out. Log segments may stay open on the descriptors that
//! connections do not use.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use klamm_log::LogDirs;
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

use super::limits::{Limits, ListenerRole};

pub(super) struct ConnectionCounts {
    /// The limit on open files. Clients may have five eighths of it, and brokers one eighth more.
    descriptors: usize,
    dirs: Arc<LogDirs>,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    all: usize,
    clients: usize,
    by_address: HashMap<(IpAddr, ListenerRole), usize>,
}

/// A connection is counted until this is dropped.
pub(super) struct CountedConnection {
    counts: Arc<ConnectionCounts>,
    address: IpAddr,
    role: ListenerRole,
}

impl ConnectionCounts {
    pub(super) fn new(dirs: Arc<LogDirs>) -> Arc<Self> {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) as usize;
        let counts = Self { descriptors, dirs, counts: Mutex::default() };
        counts.limit_open_segments(0);
        Arc::new(counts)
    }

    /// How many connections a listener may hold, uncounted, while it delays closing them.
    pub(super) fn max_throttled(&self) -> usize {
        self.descriptors / 64
    }

    /// Counts a new connection. The error names the limit that refuses it.
    pub(super) fn add(
        self: &Arc<Self>,
        address: IpAddr,
        role: ListenerRole,
        limits: &Limits,
    ) -> Result<CountedConnection, &'static str> {
        let is_client = role == ListenerRole::Clients;
        let mut counts = self.counts.lock();
        let from_address = counts.by_address.get(&(address, role)).copied().unwrap_or(0);
        if from_address >= limits.max_connections_from(address) {
            return Err("max.connections.per.ip");
        } else if is_client && counts.clients >= limits.max_connections {
            return Err("max.connections");
        } else if counts.all >= self.descriptors / 8 * 6
            || is_client && counts.clients >= self.descriptors / 8 * 5
        {
            return Err("the limit on open files (ulimit -n)");
        }
        counts.by_address.insert((address, role), from_address + 1);
        counts.all += 1;
        counts.clients += usize::from(is_client);
        self.limit_open_segments(counts.all);
        Ok(CountedConnection { counts: self.clone(), address, role })
    }

    /// Connections and segments together get six eighths of the descriptors, and segments at least
    /// one eighth. The rest is for reads in flight and for other files.
    fn limit_open_segments(&self, connections: usize) {
        let eighth = self.descriptors / 8;
        self.dirs.set_max_open_files((6 * eighth).saturating_sub(connections).max(eighth));
    }
}

impl Drop for CountedConnection {
    fn drop(&mut self) {
        let mut counts = self.counts.counts.lock();
        counts.all -= 1;
        self.counts.limit_open_segments(counts.all);
        counts.clients -= usize::from(self.role == ListenerRole::Clients);
        let key = (self.address, self.role);
        if let Some(count @ 2..) = counts.by_address.remove(&key) {
            counts.by_address.insert(key, count - 1);
        }
    }
}
