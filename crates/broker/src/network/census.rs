//! Counts connections, and refuses those beyond the limits.
//!
//! Where brokers have a listener of their own, its connections are counted apart and have
//! descriptors in reserve, so that clients cannot lock replication out. Segments stay open on the
//! descriptors that connections leave.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use klamm_config::BrokerConfig;
use klamm_log::LogDirs;
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

use super::Client;

pub(super) struct Census {
    /// Clients may have five eighths of these, and brokers one more.
    descriptors: usize,
    dirs: Arc<LogDirs>,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    all: usize,
    clients: usize,
    by_origin: HashMap<Origin, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Origin {
    address: IpAddr,
    is_broker: bool,
}

/// A connection's place in the count.
pub(super) struct Seat {
    census: Arc<Census>,
    origin: Origin,
}

impl Census {
    pub(super) fn new(dirs: Arc<LogDirs>) -> Arc<Self> {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) as usize;
        let census = Self { descriptors, dirs, counts: Mutex::default() };
        census.leave_rest_to_segments(0);
        Arc::new(census)
    }

    /// A quarter is kept free for reads in flight and for other files, or an eighth at worst.
    fn leave_rest_to_segments(&self, connections: usize) {
        let eighth = self.descriptors / 8;
        self.dirs.set_max_open_files((6 * eighth).saturating_sub(connections).max(eighth));
    }

    /// The error names the limit that has been reached.
    pub(super) fn admit(
        self: &Arc<Self>,
        client: &Client,
        config: &BrokerConfig,
    ) -> Result<Seat, &'static str> {
        let address = client.address.ip().to_canonical();
        let is_broker =
            config.listeners.len() > 1 && client.listener == config.inter_broker_listener;
        let origin = Origin { address, is_broker };
        let own_limit = config.max_connections_per_ip_overrides.get(address);
        let mut counts = self.counts.lock();
        let from_there = counts.by_origin.get(&origin).copied().unwrap_or(0);
        if from_there >= own_limit.unwrap_or(config.max_connections_per_ip) {
            return Err("max.connections.per.ip");
        } else if !is_broker && counts.clients >= config.max_connections {
            return Err("max.connections");
        } else if counts.all >= self.descriptors / 8 * 6
            || !is_broker && counts.clients >= self.descriptors / 8 * 5
        {
            return Err("the limit on open files (ulimit -n)");
        }
        counts.by_origin.insert(origin, from_there + 1);
        counts.all += 1;
        counts.clients += usize::from(!is_broker);
        self.leave_rest_to_segments(counts.all);
        Ok(Seat { census: self.clone(), origin })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut counts = self.census.counts.lock();
        counts.all -= 1;
        self.census.leave_rest_to_segments(counts.all);
        counts.clients -= usize::from(!self.origin.is_broker);
        if let Some(count @ 2..) = counts.by_origin.remove(&self.origin) {
            counts.by_origin.insert(self.origin, count - 1);
        }
    }
}
