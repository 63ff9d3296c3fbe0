//! Where an HTTP request came from.

use std::net::IpAddr;
use std::sync::Arc;

use klamm_security::Principal;

use crate::limits::ConnectionPermit;

/// The other end of a connection. Every request has it as an extension.
#[derive(Clone)]
pub(crate) struct Remote {
    pub(crate) address: IpAddr,
    /// Whom its certificate names, if it showed one.
    pub(crate) certified: Option<Principal>,
    /// A request that outlives its connection still counts against the limits.
    _permit: Arc<ConnectionPermit>,
}

impl Remote {
    pub(crate) fn new(permit: ConnectionPermit) -> Self {
        Self { address: permit.address, certified: None, _permit: Arc::new(permit) }
    }
}
