//! Incremental fetch sessions (KIP-227): which ones are kept, and which request may use one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::ErrorCode;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::Instant;

use super::session::Session;

/// A session unused for this long makes way for a new one, when the cache is full.
const EVICTABLE_AFTER: Duration = Duration::from_secs(120);
/// A session unused for this long goes in any case, as every commit still signals it.
const EXPIRES_AFTER: Duration = Duration::from_secs(600);
/// The most partitions in all sessions together. Past it, clients fetch without one.
const MAX_PARTITIONS: usize = 500_000;

/// Followers' sessions come first, as replication has the most idle partitions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    Consumer,
    Follower,
}

/// A session, for the length of one request.
pub(super) type Lease = OwnedMutexGuard<Session>;

pub(crate) struct SessionCache {
    entries: BTreeMap<i32, Entry>,
    partitions: usize,
    rng: fastrand::Rng,
}

struct Entry {
    session: Arc<Mutex<Session>>,
    owner: Owner,
    next_epoch: i32,
    last_used: Instant,
    partitions: usize,
}

impl SessionCache {
    pub(crate) fn new(rng: fastrand::Rng) -> Self {
        Self { entries: BTreeMap::new(), partitions: 0, rng }
    }

    /// Keeps a session that has served its first fetch, if there is room, and returns its id.
    pub(super) fn insert(&mut self, session: Session, owner: Owner, slots: usize) -> Option<i32> {
        let (now, partitions) = (Instant::now(), session.len());
        while self.entries.len() >= slots || self.partitions + partitions > MAX_PARTITIONS {
            let evictable =
                |entry: &Entry| entry.owner < owner || now - entry.last_used >= EVICTABLE_AFTER;
            let candidates = self.entries.iter().filter(|(_, entry)| evictable(entry));
            let (&victim, _) = candidates.min_by_key(|(_, entry)| entry.last_used)?;
            self.remove(victim);
        }
        let mut ids = std::iter::repeat_with(|| self.rng.i32(1..));
        let id = ids.find(|id| !self.entries.contains_key(id))?;
        let session = Arc::new(Mutex::new(session));
        self.entries
            .insert(id, Entry { session, owner, next_epoch: 1, last_used: now, partitions });
        self.partitions += partitions;
        Some(id)
    }

    pub(super) fn lease(&mut self, id: i32, epoch: i32, owner: Owner) -> Result<Lease, ErrorCode> {
        let entry = self.entries.get_mut(&id).filter(|entry| entry.owner == owner);
        let entry = entry.ok_or(ErrorCode::FetchSessionIdNotFound)?;
        let lease = entry.session.clone().try_lock_owned().ok();
        let lease = lease.filter(|_| epoch == entry.next_epoch);
        let lease = lease.ok_or(ErrorCode::InvalidFetchSessionEpoch)?;
        entry.next_epoch = epoch.checked_add(1).unwrap_or(1);
        entry.last_used = Instant::now();
        Ok(lease)
    }

    /// Records a session's new size. Returns whether it is still kept: an empty one is not.
    pub(super) fn resize(&mut self, id: i32, partitions: usize) -> bool {
        let Some(entry) = self.entries.get_mut(&id) else { return false };
        self.partitions = self.partitions - entry.partitions + partitions;
        entry.partitions = partitions;
        let kept = partitions > 0 && self.partitions <= MAX_PARTITIONS;
        if !kept {
            self.remove(id);
        }
        kept
    }

    pub(crate) fn expire(&mut self) {
        let expired = self.entries.extract_if(.., |_, it| it.last_used.elapsed() >= EXPIRES_AFTER);
        self.partitions -= expired.map(|(_, entry)| entry.partitions).sum::<usize>();
    }

    pub(super) fn remove(&mut self, id: i32) {
        if let Some(entry) = self.entries.remove(&id) {
            self.partitions -= entry.partitions;
        }
    }
}
