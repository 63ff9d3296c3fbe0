//! A client's host as a setting names it, and the limits on connections from such hosts.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::field::Field;
use crate::setting::{Setting, list_items};
use crate::value::Value;
use crate::{ConfigError, Properties};

pub(crate) const OVERRIDES: &str = "max.connections.per.ip.overrides";

/// The longest name that DNS allows.
const MAX_HOST_NAME: usize = 253;

/// A client's host as a limit names it. This crate does not resolve names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    Name(String),
    /// An IPv4 address is never in its IPv6 form.
    Address(IpAddr),
}

impl Host {
    /// Reads an address, which may be in brackets, or a host name.
    pub fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        if let Ok(address) = bare.parse::<IpAddr>() {
            return Some(Self::Address(address.to_canonical()));
        }
        let is_name = text.len() <= MAX_HOST_NAME
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.chars().all(|each| each.is_ascii_alphanumeric() || "-._".contains(each));
        is_name.then(|| Self::Name(text.to_ascii_lowercase()))
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Address(_) => None,
        }
    }
}

/// `max.connections.per.ip.overrides`: the most connections from each of some hosts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConnectionLimits(BTreeMap<Host, usize>);

impl ConnectionLimits {
    pub fn by_host(&self) -> &BTreeMap<Host, usize> {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The overrides among one set of stored broker settings.
    pub fn stored_in(stored: &Properties) -> Self {
        let value = stored.get(OVERRIDES).map(|text| Value::Text(text.clone()));
        value.and_then(|value| Self::parse(&value)).unwrap_or_default()
    }

    /// The refusal of a host name in the overrides that does not resolve.
    pub fn refuse_name(name: &str) -> ConfigError {
        let reason = "The host name does not resolve: correct it, or write the host's address";
        ConfigError::invalid(OVERRIDES, name, reason)
    }

    pub(crate) fn parse(value: &Value) -> Option<Self> {
        let limits = list_items(value.as_text()).map(|item| {
            let (host, limit) = item.rsplit_once(':')?;
            Some((Host::parse(host.trim())?, limit.trim().parse().ok()?))
        });
        limits.collect::<Option<_>>().map(Self)
    }
}

impl Field for ConnectionLimits {
    fn read(value: &Value, _: &Setting) -> Self {
        Self::parse(value).unwrap_or_default()
    }
}
