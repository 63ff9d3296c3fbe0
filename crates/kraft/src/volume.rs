//! A node's directories, of which some are still KRaft's. Everything here blocks.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use klamm_config::BrokerConfig;
use klamm_log::{CLEAN_STOP, META_PROPERTIES};
use klamm_protocol::BrokerId;

use crate::error::{KraftError, Result};
use crate::files::{self, DirLock};
use crate::identity::{Identity, Stage};
use crate::image::Migration;
use crate::metadata_log::{DIRECTORY, MetadataLog};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// With or without the role of a controller.
    Broker,
    /// Its volume has a copy of KRaft's log, and no partitions.
    Controller,
}

/// What is left to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum History {
    /// Kafka has run here, and its log is to be imported.
    Kraft,
    /// Kafka has kept partitions here, but its log is not to be found.
    LogMissing,
    /// The directories have only been formatted.
    Formatted,
    /// A formatted directory has been added to those of a broker that has run.
    Extended,
}

pub(crate) struct Volume {
    pub(crate) cluster_id: String,
    pub(crate) node: BrokerId,
    pub(crate) history: History,
    pub(crate) log: MetadataLog,
    /// The first is the one for KRaft's log, if that is formatted.
    dirs: Vec<Dir>,
    unformatted: Vec<PathBuf>,
    _locks: Vec<DirLock>,
}

struct Dir {
    path: PathBuf,
    identity: Identity,
}

impl Volume {
    /// Locks the directories, unless none is KRaft's.
    pub(crate) fn open(config: &BrokerConfig, role: Role) -> Result<Option<Self>> {
        let paths = directories(config, role);
        // A directory that cannot be read is no reason to stop a broker that needs no import.
        if !paths.iter().any(|path| is_krafts(path)) {
            return Ok(None);
        }
        let (mut dirs, mut unformatted, mut locks) = (Vec::new(), Vec::new(), Vec::new());
        for path in &paths {
            if path.join(META_PROPERTIES).exists() {
                locks.push(DirLock::take(path)?);
            }
            match Identity::read(path)? {
                Some(identity) => dirs.push(Dir { path: path.clone(), identity }),
                None => unformatted.push(path.clone()),
            }
        }
        let (cluster_id, node) = owner(&dirs, config.broker_id)?;
        let log = MetadataLog::find(&paths[0])?;
        let history = history(&dirs, &log)?;
        Ok(Some(Self { cluster_id, node, history, log, dirs, unformatted, _locks: locks }))
    }

    /// Fails if a disk may be missing. Its partitions would begin again empty.
    pub(crate) fn check_whole(&self) -> Result<()> {
        let Some(path) = self.unformatted.first() else { return Ok(()) };
        let reason = "it has no meta.properties. Mount its disk, or take it out of the settings";
        Err(KraftError::unusable(path, reason))
    }

    pub(crate) fn is_fenced(&self) -> bool {
        self.dirs[0].identity.stage == Stage::Fenced
    }

    /// Makes Kafka refuse this node, which cannot start without the directory of its log.
    pub(crate) fn fence(&mut self) -> Result<()> {
        let Dir { path, identity } = &mut self.dirs[0];
        identity.write(path, Stage::Fenced)
    }

    /// Makes the directories Klamm's. That of the log goes last, as it says what is left to do.
    pub(crate) fn finish(&mut self) -> Result<()> {
        for Dir { path, identity } in self.dirs.iter_mut().rev() {
            let is_klamms = match identity.stage {
                Stage::Kraft | Stage::Fenced => false,
                Stage::Plain => self.history != History::Kraft,
                Stage::Imported => true,
            };
            if !is_klamms {
                forget_broker_epoch(path)?;
                identity.write(path, Stage::Imported)?;
            }
        }
        Ok(())
    }
}

/// The one for KRaft's log comes first.
fn directories(config: &BrokerConfig, role: Role) -> Vec<PathBuf> {
    let with_log = || config.log_dirs.iter().find(|dir| dir.join(DIRECTORY).exists());
    let first = config.metadata_log_dir.as_ref().or_else(with_log).unwrap_or(&config.log_dirs[0]);
    let others = config.log_dirs.iter().filter(|dir| role == Role::Broker && !is_same(dir, first));
    [first].into_iter().chain(others).cloned().collect()
}

fn is_same(one: &Path, other: &Path) -> bool {
    let resolved = one.canonicalize().ok().zip(other.canonicalize().ok());
    resolved.map_or(one == other, |(one, other)| one == other)
}

fn is_krafts(dir: &Path) -> bool {
    let Ok(Some(identity)) = Identity::read(dir) else { return false };
    match identity.stage {
        Stage::Kraft | Stage::Fenced => true,
        Stage::Imported => false,
        // A broker that has migrated from ZooKeeper keeps its file. So does one that has gone back.
        Stage::Plain => (MetadataLog::find(dir).and_then(|log| log.read()))
            .is_ok_and(|contents| contents.image.migration == Migration::Finished),
    }
}

/// The cluster and the node that every directory names.
fn owner(dirs: &[Dir], given: Option<BrokerId>) -> Result<(String, BrokerId)> {
    let mut first: Option<(String, BrokerId)> = None;
    for Dir { path, identity } in dirs {
        let refuse = |reason: String| Err(KraftError::unusable(path, reason));
        let Some((cluster, node)) = identity.cluster_id.clone().zip(identity.node) else {
            return refuse("its meta.properties lacks cluster.id or node.id".into());
        };
        let (expected_cluster, expected_node) =
            first.get_or_insert((cluster.clone(), given.unwrap_or(node)));
        if cluster != *expected_cluster {
            return refuse(format!(
                "it belongs to cluster {cluster:?}, not {expected_cluster:?}. Check log.dirs"
            ));
        }
        if node != *expected_node {
            return refuse(format!(
                "it belongs to node {node}, not {expected_node}. Check node.id and log.dirs"
            ));
        }
    }
    Ok(first.expect("a directory of KRaft's has been found"))
}

fn history(dirs: &[Dir], log: &MetadataLog) -> Result<History> {
    let stage = |dir: &Dir| dir.identity.stage;
    if log.has_run() && stage(&dirs[0]) != Stage::Imported && log.path().starts_with(&dirs[0].path)
    {
        return Ok(History::Kraft);
    }
    for dir in dirs.iter().filter(|dir| matches!(stage(dir), Stage::Kraft | Stage::Fenced)) {
        if stage(dir) == Stage::Fenced || has_partitions(&dir.path)? {
            return Ok(History::LogMissing);
        }
    }
    let is_new = dirs.iter().all(|dir| stage(dir) == Stage::Kraft);
    Ok(if is_new { History::Formatted } else { History::Extended })
}

fn has_partitions(dir: &Path) -> Result<bool> {
    let is_partition = |name: &String| {
        let is_numbered = name.rsplit_once('-').is_some_and(|it| it.1.parse::<u32>().is_ok());
        is_numbered && name != DIRECTORY && dir.join(name).is_dir()
    };
    Ok(files::list(dir)?.iter().any(is_partition))
}

/// The file of a clean stop names an offset of KRaft's log, which Klamm would take for one of its
/// own incarnations. An empty one says that Kafka stopped cleanly.
fn forget_broker_epoch(dir: &Path) -> Result<()> {
    let path = dir.join(CLEAN_STOP);
    match File::options().write(true).truncate(true).open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        opened => opened.and_then(|file| file.sync_all()).map_err(KraftError::io("write", &path)),
    }
}
