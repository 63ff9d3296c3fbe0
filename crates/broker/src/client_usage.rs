//! Counts requests by the client's software and the API's version, so that an operator sees who is old.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use klamm_protocol::messages::describe_clients::VersionUse;
use klamm_protocol::messages::{api_name, text};
use klamm_protocol::{Clock, Timestamp};
use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{IntCounter, IntCounterVec, Opts};

/// Clients choose these names. Past this many, all new ones are counted together.
const MAX_SOFTWARE: usize = 200;
/// Of a software's name or version, or a client id, in characters.
const MAX_LENGTH: usize = 100;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Software {
    name: String,
    version: String,
}

impl Software {
    fn new(name: &str, version: &str) -> Self {
        Self { name: shortened(name), version: shortened(version) }
    }
}

impl Default for Software {
    /// Clients from before Kafka 2.4 do not say what they are.
    fn default() -> Self {
        Self::new("unknown", "unknown")
    }
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_LENGTH).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ApiVersion {
    pub(crate) key: i16,
    pub(crate) version: i16,
}

/// The counts of all connections.
pub(crate) struct ClientUsage {
    requests: IntCounterVec,
    uses: Mutex<BTreeMap<Software, BTreeMap<ApiVersion, Use>>>,
    clock: Arc<dyn Clock>,
}

/// A count, and the latest connection to begin adding to it.
struct Use {
    requests: IntCounter,
    client_id: String,
    address: IpAddr,
    since: Timestamp,
}

/// One connection's software, and the counters that it has used, so that a request looks up no label.
#[derive(Default)]
pub(crate) struct ConnectionUsage(Mutex<(Software, Vec<(ApiVersion, IntCounter)>)>);

impl ConnectionUsage {
    pub(crate) fn name_software(&self, name: &str, version: &str) {
        *self.0.lock() = (Software::new(name, version), Vec::new());
    }
}

impl ClientUsage {
    pub(crate) fn new(clock: Arc<dyn Clock>) -> Self {
        let options = Opts::new(
            "klamm_client_requests_total",
            "Requests received, by the client's software and the version of the API.",
        );
        let labels = ["software", "software_version", "api", "version"];
        let requests = IntCounterVec::new(options, &labels).expect("the names are valid");
        Self { requests, uses: Mutex::default(), clock }
    }

    /// Counts a request in a version that is served.
    pub(crate) fn count(
        &self,
        connection: &ConnectionUsage,
        api: ApiVersion,
        client_id: &str,
        address: IpAddr,
    ) {
        let (software, counters) = &mut *connection.0.lock();
        if let Some((_, counter)) = counters.iter().find(|(known, _)| *known == api) {
            return counter.inc();
        }
        let mut uses = self.uses.lock();
        let has_room = uses.len() < MAX_SOFTWARE
            || uses.contains_key(software)
            || *software == Software::default();
        let software = if has_room { software.clone() } else { Software::new("other", "other") };
        let (name, version) = (api_name(api.key), api.version.to_string());
        let requests =
            self.requests.with_label_values(&[&software.name, &software.version, &name, &version]);
        requests.inc();
        counters.push((api, requests.clone()));
        let latest =
            Use { requests, client_id: shortened(client_id), address, since: self.clock.now() };
        uses.entry(software).or_default().insert(api, latest);
    }

    pub(crate) fn describe(&self) -> Vec<VersionUse> {
        let mut described = Vec::new();
        for (software, uses) in self.uses.lock().iter() {
            described.extend(uses.iter().map(|(api, latest)| VersionUse {
                software_name: text(&software.name),
                software_version: text(&software.version),
                api_key: api.key,
                api_version: api.version,
                requests: latest.requests.get().cast_signed(),
                client_id: text(&latest.client_id),
                client_host: latest.address.to_string().into(),
                connected_at_ms: latest.since.0,
            }));
        }
        described
    }

    pub(crate) fn collect(&self) -> Vec<MetricFamily> {
        self.requests.collect()
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use klamm_protocol::SystemClock;

    use super::*;

    #[test]
    fn names_past_the_limit_are_counted_together_and_known_ones_go_on() {
        let usage = ClientUsage::new(Arc::new(SystemClock));
        for number in (0..MAX_SOFTWARE + 5).chain([0]) {
            let connection = ConnectionUsage::default();
            connection.name_software("client", &number.to_string());
            let api = ApiVersion { key: 3, version: 1 };
            usage.count(&connection, api, "id", Ipv4Addr::LOCALHOST.into());
        }
        let uses = usage.describe();
        let requests = |version| {
            uses.iter().find(|it| it.software_version.as_str() == version).unwrap().requests
        };
        assert_eq!((uses.len(), requests("0"), requests("other")), (MAX_SOFTWARE + 1, 2, 5));
    }
}
