//! Finds a fetch's session, and reads through it.

use std::sync::Arc;

use klamm_node::Node;
use klamm_protocol::ErrorCode;
use parking_lot::Mutex;

use super::cache::{Owner, SessionCache};
use super::read::PartitionReader;
use super::request::{Fetch, FetchReply, Reader, SessionUse};
use super::session::{Listing, Session};
use crate::disk::directories::Directories;
use crate::index::ReplicaIndex;

pub(crate) struct FetchService {
    node: Arc<Node>,
    partitions: PartitionReader,
    sessions: Mutex<SessionCache>,
}

impl FetchService {
    pub(crate) fn new(node: Arc<Node>, index: Arc<ReplicaIndex>, dirs: Arc<Directories>) -> Self {
        let sessions = Mutex::new(SessionCache::new(node.cluster.rng()));
        Self { partitions: PartitionReader::new(node.clone(), index, dirs), sessions, node }
    }

    pub(crate) async fn fetch(
        &self,
        fetch: Fetch<'_>,
        cut_short: impl Future<Output = ()>,
    ) -> Result<FetchReply, ErrorCode> {
        let owner = match fetch.reader {
            Reader::Consumer { .. } | Reader::Healer => Owner::Consumer,
            Reader::Follower { .. } => Owner::Follower,
        };
        match fetch.session {
            SessionUse::None { closing } | SessionUse::Open { closing } => {
                self.sessions.lock().remove(closing);
                let mut session = Session::default();
                session.update(&fetch)?;
                let partitions =
                    session.read(&self.partitions, &fetch, Listing::All, cut_short).await;
                let mut session_id = None;
                if let SessionUse::Open { .. } = fetch.session {
                    let slots = self.node.config().max_incremental_fetch_session_cache_slots;
                    session_id = self.sessions.lock().insert(session, owner, slots);
                }
                Ok(FetchReply { session_id, partitions })
            }
            SessionUse::Continue { id, epoch } => {
                let mut session = self.sessions.lock().lease(id, epoch, owner)?;
                session.update(&fetch)?;
                let is_kept = self.sessions.lock().resize(id, session.len());
                let partitions =
                    session.read(&self.partitions, &fetch, Listing::Changed, cut_short).await;
                Ok(FetchReply { session_id: is_kept.then_some(id), partitions })
            }
        }
    }

    pub(crate) fn expire_sessions(&self) {
        self.sessions.lock().expire();
    }
}
