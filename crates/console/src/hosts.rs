//! The host names that a request may use for this console.

use std::collections::BTreeSet;
use std::net::IpAddr;

use axum::http::uri::Authority;
use klamm_config::{BrokerConfig, HttpConfig};

/// The names of this console, in lower case.
pub(crate) struct Hosts(BTreeSet<String>);

impl Hosts {
    pub(crate) fn new(config: &BrokerConfig, http: &HttpConfig) -> Self {
        let endpoints = config.listeners.iter().chain(&config.advertised_listeners);
        let own = endpoints.chain([&http.endpoint]).map(|endpoint| endpoint.host.as_str());
        let names = own.chain(http.allowed_hosts.iter().map(String::as_str)).chain(["localhost"]);
        Self(names.filter_map(host_of).collect())
    }

    /// An address is always allowed: nobody can point it elsewhere.
    pub(crate) fn allow(&self, authority: &str) -> bool {
        host_of(authority).is_some_and(|host| {
            host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self.0.contains(&host)
                || self.0.contains("*")
        })
    }
}

fn host_of(authority: &str) -> Option<String> {
    let authority: Authority = authority.parse().ok().filter(|_| !authority.contains('@'))?;
    Some(authority.host().trim_end_matches('.').to_ascii_lowercase())
}
