//! Resolves the host names that limits on connections are given for.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;

use klamm_config::{ConnectionLimits, Host, Properties};
use klamm_protocol::ApiError;

/// Every address of a host, or `None` if its name does not resolve. The lookup runs off the reactor.
pub(crate) async fn resolve_host(name: &str) -> Option<Vec<IpAddr>> {
    let found = klamm_tcp::look_up(name, 0).await.ok()?;
    let addresses: Vec<_> = found.iter().map(|address| address.ip().to_canonical()).collect();
    (!addresses.is_empty()).then_some(addresses)
}

/// Refuses a change of stored broker settings that adds a name which does not resolve to
/// `max.connections.per.ip.overrides`.
pub(crate) async fn check_new_host_names(
    stored: &Properties,
    altered: &Properties,
) -> Result<(), ApiError> {
    let before = ConnectionLimits::stored_in(stored);
    for host in ConnectionLimits::stored_in(altered).by_host().keys() {
        if let Host::Name(name) = host
            && !before.by_host().contains_key(host)
            && resolve_host(name).await.is_none()
        {
            let error = ConnectionLimits::refuse_name(name);
            return Err(ApiError::invalid_request(error.to_string()));
        }
    }
    Ok(())
}

/// The addresses that each host name had when it last resolved.
#[derive(Default)]
pub(super) struct HostAddresses(BTreeMap<String, Vec<IpAddr>>);

impl HostAddresses {
    /// Looks `names` up, and returns those that do not resolve. These keep their former addresses.
    pub(super) async fn resolve(&mut self, names: BTreeSet<String>) -> BTreeSet<String> {
        let mut unresolved = BTreeSet::new();
        for name in names {
            if let Some(addresses) = resolve_host(&name).await {
                self.0.insert(name, addresses);
            } else {
                unresolved.insert(name);
            }
        }
        unresolved
    }

    pub(super) fn forget_all_but(&mut self, names: &BTreeSet<String>) {
        self.0.retain(|name, _| names.contains(name));
    }

    /// Turns limits of hosts into limits of addresses. A limit that is given for an address wins
    /// over one for a name of that address, since names sort first.
    pub(super) fn by_address<T: Copy>(&self, limits: &BTreeMap<Host, T>) -> HashMap<IpAddr, T> {
        let mut by_address = HashMap::new();
        for (host, limit) in limits {
            let addresses = match host {
                Host::Address(address) => std::slice::from_ref(address),
                Host::Name(name) => self.0.get(name).map_or(&[][..], Vec::as_slice),
            };
            by_address.extend(addresses.iter().map(|address| (*address, *limit)));
        }
        by_address
    }
}
