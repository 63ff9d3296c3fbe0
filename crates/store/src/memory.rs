//! A stand-in for a ZooKeeper ensemble, which tests can make fail in the ways that a real one does.

use std::collections::VecDeque;
use std::fmt;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::local::{Tree, Watchers};
use crate::{Op, SessionId, Store, StoreError, Watch, Znode};

const SESSION_TIMEOUT: Duration = Duration::from_secs(18);

/// The ensemble. Each broker gets its own [`MemoryClient`].
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Ensemble>>);

#[derive(Default)]
struct Ensemble {
    tree: Tree,
    connections: Vec<Connection>,
    last_session: i64,
}

struct Connection {
    session: SessionId,
    link: ConnectionState,
    watchers: Watchers,
    /// What a lagging server shows, and the writes that it has not reported.
    lag: Option<(Tree, Vec<Op>)>,
    faults: VecDeque<WriteFault>,
    in_flight: Vec<(SessionId, Vec<Op>)>,
    latency: Duration,
    jitter: Option<Box<dyn FnMut() -> Duration + Send>>,
    reads: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum ConnectionState {
    Up,
    Down,
    Closed,
}

/// How one multi fails. Its sender gets [`StoreError::Unavailable`] in each case.
#[derive(Clone, Copy, Debug)]
pub enum WriteFault {
    LoseRequest,
    LoseReply,
    /// The request stays in flight until [`MemoryClient::deliver`].
    Delay,
}

impl MemoryStore {
    pub fn connect(&self) -> Arc<MemoryClient> {
        let mut ensemble = self.0.lock();
        let session = ensemble.new_session();
        ensemble.connections.push(Connection {
            session,
            link: ConnectionState::Up,
            watchers: Watchers::default(),
            lag: None,
            faults: VecDeque::new(),
            in_flight: Vec::new(),
            latency: Duration::ZERO,
            jitter: None,
            reads: 0,
        });
        Arc::new(MemoryClient { store: self.clone(), index: ensemble.connections.len() - 1 })
    }

    /// Remembers the tree as it is now, and returns a function that puts it back, as restoring a
    /// backup does.
    pub fn back_up(&self) -> impl FnOnce() + use<> {
        let (store, backup) = (self.clone(), self.0.lock().tree.clone());
        move || {
            let mut ensemble = store.0.lock();
            ensemble.tree = backup;
            for connection in &mut ensemble.connections {
                connection.watchers = Watchers::default();
            }
        }
    }
}

impl Ensemble {
    fn new_session(&mut self) -> SessionId {
        self.last_session += 1;
        SessionId(self.last_session)
    }

    fn apply(&mut self, ops: &[Op], session: SessionId) -> Result<(), StoreError> {
        self.tree = self.tree.after(ops, session)?;
        for connection in &mut self.connections {
            match &mut connection.lag {
                Some((_, unreported)) => unreported.extend_from_slice(ops),
                None => connection.watchers.notify(ops),
            }
        }
        Ok(())
    }

    fn end_session(&mut self, index: usize) {
        let next = self.new_session();
        let connection = &mut self.connections[index];
        let ended = mem::replace(&mut connection.session, next);
        connection.watchers = Watchers::default();
        connection.in_flight.clear();
        self.apply(&self.tree.expiry(ended), ended).expect("ephemeral znodes have no children");
    }
}

impl Connection {
    fn stop_lagging(&mut self) {
        if let Some((_, unreported)) = self.lag.take() {
            self.watchers.notify(&unreported);
        }
    }
}

/// One process's connection to a [`MemoryStore`].
pub struct MemoryClient {
    store: MemoryStore,
    index: usize,
}

impl MemoryClient {
    fn with<T>(&self, act: impl FnOnce(&mut Connection) -> T) -> T {
        act(&mut self.store.0.lock().connections[self.index])
    }

    /// Ends the session and its ephemeral znodes. The client goes on with a new one.
    pub fn expire(&self) {
        self.store.0.lock().end_session(self.index);
    }

    /// Fails every call until [`Self::reconnect`]. The session lives on.
    pub fn disconnect(&self) {
        self.with(|connection| {
            connection.link = ConnectionState::Down;
            connection.watchers = Watchers::default();
        });
    }

    pub fn reconnect(&self) {
        self.with(|connection| connection.link = ConnectionState::Up);
    }

    /// Keeps showing the tree as it is now, until this client writes or syncs.
    pub fn lag(&self) {
        self.lag_without(&[]);
    }

    /// Like [`Self::lag`], on a server that has yet to see the writes that `undo` reverses.
    pub fn lag_without(&self, undo: &[Op]) {
        let tree = self.store.0.lock().tree.after(undo, SessionId(0)).expect("the tree allows it");
        self.with(|connection| {
            connection.lag.get_or_insert((tree, Vec::new()));
        });
    }

    /// Ends a lag, as the server catches up by itself.
    pub fn stop_lagging(&self) {
        self.with(Connection::stop_lagging);
    }

    /// Delays each request and each reply by a time from `jitter`. The two halves of a read are
    /// then read at different moments, and a reply is lost if the link goes down under it.
    pub fn set_jitter(&self, jitter: impl FnMut() -> Duration + Send + 'static) {
        self.with(|connection| connection.jitter = Some(Box::new(jitter)));
    }

    /// Makes each call take this long to reach the ensemble.
    pub fn set_latency(&self, latency: Duration) {
        self.with(|connection| connection.latency = latency);
    }

    /// Queues a fault for the next multi that has none yet.
    pub fn inject(&self, fault: WriteFault) {
        self.with(|connection| connection.faults.push_back(fault));
    }

    /// Lets delayed multis arrive, and returns how many of them applied.
    pub fn deliver(&self) -> usize {
        let delayed = self.with(|connection| mem::take(&mut connection.in_flight));
        let mut ensemble = self.store.0.lock();
        delayed.iter().filter(|(session, ops)| ensemble.apply(ops, *session).is_ok()).count()
    }

    /// How many znodes this client has read or listed.
    pub fn reads(&self) -> usize {
        self.with(|connection| connection.reads)
    }

    async fn reach(&self) -> Result<(), StoreError> {
        let latency = self.with(|connection| {
            connection.latency + connection.jitter.as_mut().map_or(Duration::ZERO, |next| next())
        });
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        match self.with(|connection| connection.link) {
            ConnectionState::Up => Ok(()),
            ConnectionState::Down => Err(StoreError::Unavailable("disconnected".to_owned())),
            ConnectionState::Closed => Err(StoreError::Closed),
        }
    }

    async fn reply<T>(&self, answer: Result<T, StoreError>) -> Result<T, StoreError> {
        if self.with(|connection| connection.jitter.is_some()) {
            self.reach().await?;
        }
        answer
    }

    async fn look<T>(
        &self,
        paths: &[String],
        look: fn(&Tree, &[String]) -> Vec<T>,
    ) -> Result<Vec<T>, StoreError> {
        let is_split = self.with(|connection| connection.jitter.is_some());
        let (early, late) = paths.split_at(if is_split { paths.len() / 2 } else { 0 });
        let mut found = Vec::new();
        if !early.is_empty() {
            found = look(&self.view(early.len()).await?, early);
        }
        found.extend(look(&self.view(late.len()).await?, late));
        self.reply(Ok(found)).await
    }

    fn write(&self, ops: &[Op]) -> Result<(), StoreError> {
        let mut ensemble = self.store.0.lock();
        let connection = &mut ensemble.connections[self.index];
        let session = connection.session;
        let Some(fault) = connection.faults.pop_front() else {
            return ensemble.apply(ops, session);
        };
        match fault {
            WriteFault::LoseRequest => {}
            WriteFault::LoseReply => drop(ensemble.apply(ops, session)),
            WriteFault::Delay => connection.in_flight.push((session, ops.to_vec())),
        }
        Err(StoreError::Unavailable(format!("{fault:?}")))
    }

    async fn view(&self, reads: usize) -> Result<Tree, StoreError> {
        self.reach().await?;
        let ensemble = &mut *self.store.0.lock();
        let connection = &mut ensemble.connections[self.index];
        connection.reads += reads;
        Ok(connection.lag.as_ref().map_or(&ensemble.tree, |(tree, _)| tree).clone())
    }
}

impl fmt::Display for MemoryClient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the in-memory store")
    }
}

#[async_trait]
impl Store for MemoryClient {
    async fn read(&self, paths: &[String]) -> Result<Vec<Option<Znode>>, StoreError> {
        self.look(paths, Tree::read).await
    }

    async fn list(&self, paths: &[String]) -> Result<Vec<Vec<String>>, StoreError> {
        self.look(paths, Tree::list).await
    }

    async fn multi(&self, ops: &[Op]) -> Result<(), StoreError> {
        self.sync().await?;
        self.reply(self.write(ops)).await
    }

    async fn sync(&self) -> Result<(), StoreError> {
        self.reach().await?;
        self.stop_lagging();
        Ok(())
    }

    async fn watch(&self) -> Result<Box<dyn Watch>, StoreError> {
        self.reach().await?;
        Ok(self.with(|connection| connection.watchers.add()))
    }

    async fn session(&self) -> Result<SessionId, StoreError> {
        self.reach().await?;
        Ok(self.with(|connection| connection.session))
    }

    fn session_timeout(&self) -> Duration {
        SESSION_TIMEOUT
    }

    async fn close(&self) {
        self.with(|connection| connection.link = ConnectionState::Closed);
        self.expire();
    }
}
