//! Limits the callers of the controller's port that have yet to be admitted.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::streams;

/// Further callers wait in the kernel's queue, so strangers cannot take the broker's descriptors.
const MAX_LOGINS: usize = 512;
/// Further callers are hung up on, so one stranger cannot keep the voters from each other.
const MAX_LOGINS_PER_ADDRESS: usize = 64;

pub(super) struct Logins {
    all: Arc<Semaphore>,
    /// Each of an address's logins holds a reference.
    by_address: Mutex<HashMap<IpAddr, Weak<()>>>,
}

/// Counts until it is dropped.
pub(super) struct Login {
    _of_all: OwnedSemaphorePermit,
    _of_address: Arc<()>,
}

impl Logins {
    pub(super) fn new() -> Self {
        Self { all: Arc::new(Semaphore::new(MAX_LOGINS)), by_address: Mutex::default() }
    }

    pub(super) async fn accept(&self, listener: &TcpListener) -> (TcpStream, SocketAddr, Login) {
        let of_all = self.all.clone().acquire_owned().await.expect("it is never closed");
        loop {
            let (socket, address) = streams::accept(listener).await;
            if let Some(of_address) = self.count(address.ip()) {
                return (socket, address, Login { _of_all: of_all, _of_address: of_address });
            }
        }
    }

    /// `None` if the address is at its limit.
    fn count(&self, address: IpAddr) -> Option<Arc<()>> {
        let mut by_address = self.by_address.lock();
        by_address.retain(|_, logins| logins.strong_count() > 0);
        let login = by_address.get(&address).and_then(Weak::upgrade).unwrap_or_default();
        by_address.insert(address, Arc::downgrade(&login));
        (Arc::strong_count(&login) <= MAX_LOGINS_PER_ADDRESS).then_some(login)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_at_its_limit_keeps_no_other_out() {
        let (logins, stranger) = (Logins::new(), IpAddr::from([192, 0, 2, 1]));
        let mut held = Vec::from_iter((0..MAX_LOGINS).filter_map(|_| logins.count(stranger)));
        assert_eq!(held.len(), MAX_LOGINS_PER_ADDRESS);
        assert!(logins.count([192, 0, 2, 2].into()).is_some());
        held.pop();
        assert!(logins.count(stranger).is_some());
    }
}
