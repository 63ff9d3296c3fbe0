//! A tree of znodes within this process, which the embedded and in-memory stores share.

use std::sync::Arc;

use imbl::OrdMap;
use tokio::sync::mpsc;

use crate::queue::QueuedWatch;
use crate::{MAX_MULTI_BYTES, Op, Refusal, SessionId, Stat, StoreError, Watch, Znode};

/// Cheap to clone: a multi is tried on a copy.
#[derive(Clone, Default)]
pub(super) struct Tree {
    /// By [`key`], which puts siblings side by side.
    znodes: OrdMap<String, Arc<Znode>>,
    /// The number of the latest multi.
    pub(super) zxid: i64,
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn key(path: &str) -> String {
    let (parent, name) = split(path);
    format!("{parent}\0{name}")
}

impl Tree {
    pub(super) fn get(&self, path: &str) -> Option<&Znode> {
        self.znodes.get(&key(path)).map(Arc::as_ref)
    }

    pub(super) fn insert(&mut self, path: &str, znode: Znode) {
        self.znodes.insert(key(path), Arc::new(znode));
    }

    pub(super) fn read(&self, paths: &[String]) -> Vec<Option<Znode>> {
        paths.iter().map(|path| self.get(path).cloned()).collect()
    }

    pub(super) fn list(&self, paths: &[String]) -> Vec<Vec<String>> {
        paths.iter().map(|path| self.children(path).map(str::to_owned).collect()).collect()
    }

    fn children(&self, path: &str) -> impl Iterator<Item = &str> {
        let prefix = format!("{}\0", path.trim_end_matches('/'));
        let from_first = self.znodes.range(prefix.clone()..);
        from_first.map_while(move |(key, _)| key.strip_prefix(&prefix))
    }

    /// The multi that ends a session.
    #[cfg(feature = "testing")]
    pub(super) fn expiry(&self, session: SessionId) -> Vec<Op> {
        let owned = self.znodes.iter().filter(|(_, znode)| znode.stat.owner == Some(session));
        owned.map(|(key, _)| Op::delete(key.replace('\0', "/"), None)).collect()
    }

    /// The tree as it is after a multi sent in `session`.
    pub(super) fn after(&self, ops: &[Op], session: SessionId) -> Result<Self, StoreError> {
        if ops.iter().map(Op::request_bytes).sum::<usize>() > MAX_MULTI_BYTES {
            return Err(StoreError::TooLarge);
        }
        let mut tree = Self { znodes: self.znodes.clone(), zxid: self.zxid + 1 };
        for (index, op) in ops.iter().enumerate() {
            tree.apply(op, session).map_err(|reason| StoreError::Refused { op: index, reason })?;
        }
        Ok(tree)
    }

    fn apply(&mut self, op: &Op, session: SessionId) -> Result<(), Refusal> {
        match op {
            Op::Create { path, data, owner } => {
                if owner.is_some_and(|owner| owner != session) {
                    return Err(Refusal::SessionEnded);
                }
                self.check_vacant(path)?;
                let stat = Stat { czxid: self.zxid, mzxid: self.zxid, version: 0, owner: *owner };
                self.insert(path, Znode { data: data.clone(), stat });
            }
            Op::Set { path, data, version } => {
                let old = self.check(path, *version)?;
                let stat = Stat { mzxid: self.zxid, version: old.version.wrapping_add(1), ..old };
                self.insert(path, Znode { data: data.clone(), stat });
            }
            Op::Delete { path, version } => {
                self.check(path, *version)?;
                if self.children(path).next().is_some() {
                    return Err(Refusal::NotEmpty);
                }
                self.znodes.remove(&key(path));
            }
            Op::Check { path, version } => drop(self.check(path, *version)?),
            Op::Notify { .. } => {}
        }
        Ok(())
    }

    fn check(&self, path: &str, version: Option<i32>) -> Result<Stat, Refusal> {
        let stat = self.get(path).ok_or(Refusal::NoNode)?.stat;
        let matches = version.is_none_or(|version| version == stat.version);
        if matches { Ok(stat) } else { Err(Refusal::BadVersion) }
    }

    fn check_vacant(&self, path: &str) -> Result<(), Refusal> {
        let (parent, _) = split(path);
        if !parent.is_empty() && self.check(parent, None)?.owner.is_some() {
            return Err(Refusal::Forbidden);
        }
        if self.get(path).is_some() { Err(Refusal::NodeExists) } else { Ok(()) }
    }
}

/// The paths that a multi changes.
pub(super) fn written(ops: &[Op]) -> impl Iterator<Item = &str> {
    ops.iter().filter(|op| !matches!(op, Op::Check { .. } | Op::Notify { .. })).map(Op::path)
}

/// The sending ends of a store's watches. Dropping it breaks them.
#[derive(Default)]
pub(super) struct Watchers(Vec<mpsc::UnboundedSender<String>>);

impl Watchers {
    pub(super) fn add(&mut self) -> Box<dyn Watch> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.0.push(sender);
        let broken = || StoreError::Unavailable("the connection was lost".to_owned());
        Box::new(QueuedWatch { paths: receiver, broken })
    }

    pub(super) fn notify(&mut self, ops: &[Op]) {
        self.0.retain(|watcher| written(ops).all(|path| watcher.send(path.to_owned()).is_ok()));
    }
}
