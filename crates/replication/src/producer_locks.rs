//! Lets one write at a time be on its way for each producer, in a coordinator's partition.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use klamm_protocol::ProducerId;
use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct ProducerLocks {
    /// How many guards of each locked producer there are.
    guards: Mutex<BTreeMap<ProducerId, usize>>,
    released: Notify,
}

/// The producer stays locked until all of its guards are dropped.
pub(crate) struct ProducerGuard {
    locks: Arc<ProducerLocks>,
    producer: ProducerId,
}

impl ProducerLocks {
    pub(crate) async fn lock(self: &Arc<Self>, producer: ProducerId) -> ProducerGuard {
        loop {
            let released = self.released.notified();
            if let Entry::Vacant(unlocked) = self.guards.lock().entry(producer) {
                unlocked.insert(1);
                return ProducerGuard { locks: self.clone(), producer };
            }
            released.await;
        }
    }

    /// Another guard, for a batch that outlives the request which has locked its producer.
    pub(crate) fn extend(self: &Arc<Self>, producer: ProducerId) -> ProducerGuard {
        *self.guards.lock().entry(producer).or_default() += 1;
        ProducerGuard { locks: self.clone(), producer }
    }
}

impl Drop for ProducerGuard {
    fn drop(&mut self) {
        let mut guards = self.locks.guards.lock();
        let count = guards.get_mut(&self.producer).expect("this guard is counted");
        *count -= 1;
        if *count == 0 {
            guards.remove(&self.producer);
            self.locks.released.notify_waiters();
        }
    }
}
