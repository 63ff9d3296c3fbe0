//! Files and directories that know which part of them is durable.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

#[derive(Clone)]
pub(super) enum Node {
    File(Arc<Mutex<Contents>>),
    Dir(Arc<Mutex<Names>>),
}

#[derive(Default)]
pub(super) struct Contents {
    pub(super) live: Vec<u8>,
    durable: Vec<u8>,
    /// Whether the next read misses the page cache.
    pub(super) is_evicted: bool,
    /// A byte that cannot be read.
    pub(super) bad_sector: Option<u64>,
    /// The size that the file has been given without being written.
    pub(super) allocated: u64,
}

/// Names that are given or taken away together.
type Change = Vec<(String, Option<Node>)>;

#[derive(Default)]
pub(super) struct Names {
    pub(super) live: BTreeMap<String, Node>,
    durable: BTreeMap<String, Node>,
    unsynced: Vec<Change>,
}

impl Contents {
    pub(super) fn size(&self) -> u64 {
        self.allocated.max(self.live.len() as u64)
    }

    /// Changes a bit, both in the page cache and on the disk.
    pub(super) fn flip(&mut self, bit: usize) {
        for bytes in [&mut self.live, &mut self.durable] {
            bytes.get_mut(bit / 8).into_iter().for_each(|byte| *byte ^= 1 << (bit % 8));
        }
        self.is_evicted = true;
    }

    pub(super) fn sync(&mut self) {
        self.durable.clone_from(&self.live);
    }

    /// Keeps none, all or a part of what was not synced. A lost part may read as zeros, or as
    /// what was there before.
    fn crash(&mut self, rng: &mut Rng) {
        let shared = self.live.iter().zip(&self.durable).take_while(|(a, b)| a == b).count();
        let kept = rng.usize(shared..=self.live.len());
        match rng.u8(..5) {
            0 => self.live.clone_from(&self.durable),
            1 => self.live.truncate(kept),
            2 => self.live[kept..].fill(0),
            3 => {
                self.live.truncate(kept);
                self.live.extend(self.durable.iter().skip(kept));
            }
            _ => {}
        }
        self.sync();
    }
}

impl Names {
    pub(super) fn change(&mut self, change: Change) {
        apply(&mut self.live, change.clone());
        self.unsynced.push(change);
    }

    pub(super) fn sync(&mut self) {
        self.unsynced.drain(..).for_each(|change| apply(&mut self.durable, change));
    }

    pub(super) fn lose(&mut self, name: &str) {
        self.live.remove(name);
        self.durable.remove(name);
        self.unsynced.iter_mut().for_each(|change| change.retain(|(changed, _)| changed != name));
    }

    /// Keeps the unsynced changes up to some point, as a journal does.
    fn crash(&mut self, rng: &mut Rng) {
        self.unsynced.truncate(rng.usize(..=self.unsynced.len()));
        self.sync();
        self.live.clone_from(&self.durable);
    }
}

fn apply(names: &mut BTreeMap<String, Node>, change: Change) {
    for (name, node) in change {
        match node {
            Some(node) => names.insert(name, node),
            None => names.remove(&name),
        };
    }
}

pub(super) fn names_in(path: &Path) -> impl Iterator<Item = String> {
    path.components().filter_map(|component| match component {
        Component::Normal(name) => Some(name.to_string_lossy().into_owned()),
        _ => None,
    })
}

impl Node {
    pub(super) fn find(&self, path: &Path) -> io::Result<Self> {
        names_in(path).try_fold(self.clone(), |node, name| {
            node.dir()?.lock().live.get(&name).cloned().ok_or(io::ErrorKind::NotFound.into())
        })
    }

    pub(super) fn dir(&self) -> io::Result<Arc<Mutex<Names>>> {
        match self {
            Self::Dir(names) => Ok(names.clone()),
            Self::File(_) => Err(io::ErrorKind::NotADirectory.into()),
        }
    }

    pub(super) fn file(&self) -> io::Result<Arc<Mutex<Contents>>> {
        match self {
            Self::File(contents) => Ok(contents.clone()),
            Self::Dir(_) => Err(io::ErrorKind::IsADirectory.into()),
        }
    }

    pub(super) fn size(&self) -> u64 {
        match self {
            Self::File(contents) => contents.lock().size(),
            Self::Dir(names) => names.lock().live.values().map(Self::size).sum(),
        }
    }

    pub(super) fn sync_all(&self) {
        match self {
            Self::File(contents) => contents.lock().sync(),
            Self::Dir(names) => {
                let mut names = names.lock();
                names.sync();
                names.live.values().for_each(Self::sync_all);
            }
        }
    }

    pub(super) fn crash(&self, rng: &mut Rng) {
        match self {
            Self::File(contents) => contents.lock().crash(rng),
            Self::Dir(names) => {
                let mut names = names.lock();
                names.crash(rng);
                names.live.values().for_each(|node| node.crash(rng));
            }
        }
    }
}
