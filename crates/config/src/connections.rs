//! The limits on connections that apply to one client address.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::field::Field;
use crate::setting::{Setting, list_items};
use crate::value::Value;

/// Connection limits of particular client addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConnectionLimits(BTreeMap<IpAddr, usize>);

impl ConnectionLimits {
    pub fn get(&self, address: IpAddr) -> Option<usize> {
        self.0.get(&address.to_canonical()).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn parse(value: &Value) -> Option<Self> {
        let limits = list_items(value.as_text()).map(|item| {
            let (address, limit) = item.rsplit_once(':')?;
            let address: IpAddr = address.trim_matches(['[', ']', ' ']).parse().ok()?;
            Some((address.to_canonical(), limit.trim().parse().ok()?))
        });
        limits.collect::<Option<_>>().map(Self)
    }
}

impl Field for ConnectionLimits {
    fn read(value: &Value, _: &Setting) -> Self {
        Self::parse(value).unwrap_or_default()
    }
}
