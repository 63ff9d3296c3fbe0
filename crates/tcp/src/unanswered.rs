//! The addresses whose latest connection from this process ended before they had sent anything.

use std::collections::VecDeque;
use std::net::SocketAddr;

use parking_lot::Mutex;

const MAX_REMEMBERED: usize = 256;

/// The oldest comes first.
static UNANSWERED: Mutex<VecDeque<SocketAddr>> = Mutex::new(VecDeque::new());

pub(crate) fn add(address: SocketAddr) {
    let mut unanswered = UNANSWERED.lock();
    unanswered.retain(|known| *known != address);
    if unanswered.len() == MAX_REMEMBERED {
        unanswered.pop_front();
    }
    unanswered.push_back(address);
}

pub(crate) fn remove(address: SocketAddr) {
    UNANSWERED.lock().retain(|known| *known != address);
}

/// Moves those that did not answer to the end, the latest last. The rest keep their order.
pub(crate) fn put_last(addresses: &mut [SocketAddr]) {
    let unanswered = UNANSWERED.lock();
    addresses.sort_by_key(|address| unanswered.iter().position(|known| known == address));
}
