//! The store of a cluster: ZooKeeper 3.6 or later.

mod access;
mod session;

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, oneshot, watch};
use zookeeper_client::{
    self as zk, Acls, AddWatchMode, Client, CreateMode, EventType, MultiReadResult, MultiReader,
    MultiWriteError, PersistentWatcher, WatchedEvent,
};

pub use self::access::{ZooKeeperAccess, ZooKeeperTls};
use self::session::{Link, Target};
use super::{MAX_MULTI_BYTES, Op, Refusal, SessionId, Stat, Store, StoreError, Watch, Znode};

/// Znodes per multi-read. At Kafka's longest topic name that is a fifth of the request limit.
const READS_PER_REQUEST: usize = 500;

pub struct ZooKeeperStore {
    connect: String,
    session_timeout: Duration,
    access: ZooKeeperAccess,
    link: watch::Receiver<Link>,
    stop: Mutex<Option<oneshot::Sender<()>>>,
    /// The chroot is created by the first write, so that a refused start leaves no trace.
    chroot: OnceCell<()>,
}

impl ZooKeeperStore {
    /// Starts connecting to `host:port,.../chroot`. Calls wait while there is no connection.
    pub fn open(connect: &str, session_timeout: Duration) -> Self {
        Self::open_as(ZooKeeperAccess::default(), connect, session_timeout)
    }

    pub(super) fn open_as(
        access: ZooKeeperAccess,
        connect: &str,
        session_timeout: Duration,
    ) -> Self {
        let parts: Vec<_> =
            connect.split(',').map(str::trim).filter(|part| !part.is_empty()).collect();
        let connect = parts.join(",").trim_end_matches('/').to_owned();
        let (sender, link) = watch::channel(Link::Down);
        let (stop, stopped) = oneshot::channel();
        let target = Target { connect: connect.clone(), session_timeout, access: access.clone() };
        tokio::spawn(session::keep(target, sender, stopped));
        let stop = Mutex::new(Some(stop));
        Self { connect, session_timeout, access, link, stop, chroot: OnceCell::new() }
    }

    async fn client(&self) -> Result<Client, StoreError> {
        let mut link = self.link.clone();
        match link.wait_for(|link| !matches!(link, Link::Down)).await.as_deref() {
            Ok(Link::Up(client)) => Ok(client.clone()),
            Ok(Link::Invalid(reason)) => Err(StoreError::Unusable(reason.clone())),
            _ => Err(StoreError::Closed),
        }
    }

    /// Sends every multi-read before it waits for the first reply.
    async fn read_all(
        &self,
        paths: &[String],
        add: impl Fn(&mut MultiReader<'_>, &str) -> Result<(), zk::Error>,
    ) -> Result<impl Iterator<Item = MultiReadResult>, StoreError> {
        let client = self.client().await?;
        let mut replies = Vec::new();
        for chunk in paths.chunks(READS_PER_REQUEST) {
            let mut reader = client.new_multi_reader();
            chunk.iter().try_for_each(|path| add(&mut reader, path)).map_err(failure)?;
            replies.push(reader.commit());
        }
        Ok(try_join_all(replies).await.map_err(failure)?.into_iter().flatten())
    }
}

fn failure(error: zk::Error) -> StoreError {
    match error {
        zk::Error::NoAuth | zk::Error::InvalidAcl | zk::Error::BadArguments(_) => {
            StoreError::Unusable(format!("ZooKeeper refused a request: {error}"))
        }
        zk::Error::Unimplemented => {
            StoreError::Unusable("Klamm needs ZooKeeper 3.6 or later".to_owned())
        }
        _ => StoreError::Unavailable(error.to_string()),
    }
}

/// What a multi-read means when it gives anything but what was asked for.
fn absent<T: Default>(path: &str, result: MultiReadResult) -> Result<T, StoreError> {
    match result {
        MultiReadResult::Error { err: zk::Error::NoNode } => Ok(T::default()),
        other => Err(StoreError::Unusable(format!("cannot read {path:?} in ZooKeeper: {other:?}"))),
    }
}

fn write_failure(error: MultiWriteError) -> StoreError {
    let MultiWriteError::OperationFailed { index, source } = error else {
        return failure(error.into());
    };
    let reason = match source {
        zk::Error::NoNode => Refusal::NoNode,
        zk::Error::NodeExists => Refusal::NodeExists,
        zk::Error::BadVersion => Refusal::BadVersion,
        zk::Error::NotEmpty => Refusal::NotEmpty,
        zk::Error::NoAuth | zk::Error::NoChildrenForEphemerals | zk::Error::QuotaExceeded => {
            Refusal::Forbidden
        }
        _ => return failure(source),
    };
    StoreError::Refused { op: index, reason }
}

async fn create_chroot(client: &Client, acls: Acls<'_>) -> Result<(), StoreError> {
    if client.check_stat("/").await.map_err(failure)?.is_some() {
        return Ok(());
    }
    let root = client.clone().chroot("/").unwrap_or_else(|unchanged| unchanged);
    root.mkdir(client.path(), &CreateMode::Persistent.with_acls(acls)).await.map_err(failure)
}

impl fmt::Display for ZooKeeperStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "ZooKeeper at {:?}", self.connect)
    }
}

#[async_trait]
impl Store for ZooKeeperStore {
    async fn read(&self, paths: &[String]) -> Result<Vec<Option<Znode>>, StoreError> {
        let results = self.read_all(paths, |reader, path| reader.add_get_data(path)).await?;
        let znodes = paths.iter().zip(results).map(|(path, result)| match result {
            MultiReadResult::Data { data, stat } => {
                let zk::Stat { czxid, mzxid, version, ephemeral_owner, .. } = stat;
                let owner = (ephemeral_owner != 0).then_some(SessionId(ephemeral_owner));
                Ok(Some(Znode { data, stat: Stat { czxid, mzxid, version, owner } }))
            }
            other => absent(path, other),
        });
        znodes.collect()
    }

    async fn list(&self, paths: &[String]) -> Result<Vec<Vec<String>>, StoreError> {
        let results = self.read_all(paths, |reader, path| reader.add_get_children(path)).await?;
        let names = paths.iter().zip(results).map(|(path, result)| match result {
            MultiReadResult::Children { children } => Ok(children),
            other => absent(path, other),
        });
        names.collect()
    }

    async fn multi(&self, ops: &[Op]) -> Result<(), StoreError> {
        let client = self.client().await?;
        let chroot_bytes = client.path().len() - 1;
        if ops.iter().map(|op| op.weight() + chroot_bytes).sum::<usize>() > MAX_MULTI_BYTES {
            return Err(StoreError::TooLarge);
        }
        self.chroot.get_or_try_init(|| create_chroot(&client, self.access.acls("/"))).await?;
        let mut writer = client.new_multi_writer();
        for (index, op) in ops.iter().enumerate() {
            let options = |mode: CreateMode| mode.with_acls(self.access.acls(op.path()));
            let added = match op {
                Op::Create { path, data, owner: None } => {
                    writer.add_create(path, data, &options(CreateMode::Persistent))
                }
                Op::Create { owner: Some(owner), .. } if owner.0 != client.session_id().0 => {
                    return Err(StoreError::Refused { op: index, reason: Refusal::SessionEnded });
                }
                Op::Create { path, data, .. } => {
                    writer.add_create(path, data, &options(CreateMode::Ephemeral))
                }
                Op::Notify { path, data } => {
                    writer.add_create(path, data, &options(CreateMode::PersistentSequential))
                }
                Op::Set { path, data, version } => writer.add_set_data(path, data, *version),
                Op::Delete { path, version } => writer.add_delete(path, *version),
                Op::Check { path, version } => {
                    writer.add_check_version(path, version.unwrap_or(-1))
                }
            };
            added.map_err(failure)?;
        }
        writer.commit().await.map(drop).map_err(write_failure)
    }

    async fn sync(&self) -> Result<(), StoreError> {
        self.client().await?.sync("/").await.map_err(failure)
    }

    async fn watch(&self) -> Result<Box<dyn Watch>, StoreError> {
        let client = self.client().await?;
        let watcher =
            client.watch("/", AddWatchMode::PersistentRecursive).await.map_err(failure)?;
        Ok(Box::new(RecursiveWatch(Some(watcher))))
    }

    async fn session(&self) -> Result<SessionId, StoreError> {
        Ok(SessionId(self.client().await?.session_id().0))
    }

    fn session_timeout(&self) -> Duration {
        match &*self.link.borrow() {
            Link::Up(client) => client.session_timeout(),
            _ => self.session_timeout,
        }
    }

    async fn close(&self) {
        self.stop.lock().take();
        let mut link = self.link.clone();
        while link.changed().await.is_ok() {}
    }
}

/// A persistent watch does not outlive its connection, so any session event breaks it.
struct RecursiveWatch(Option<PersistentWatcher>);

#[async_trait]
impl Watch for RecursiveWatch {
    async fn next(&mut self) -> Result<String, StoreError> {
        if let Some(watcher) = &mut self.0 {
            let WatchedEvent { event_type, path, .. } = watcher.changed().await;
            if event_type != EventType::Session {
                return Ok(path);
            }
        }
        self.0 = None;
        Err(StoreError::Unavailable("the connection to ZooKeeper was lost".to_owned()))
    }

    fn try_next(&mut self) -> Result<Option<String>, StoreError> {
        self.next().now_or_never().transpose()
    }
}
