//! One node's copy of KRaft's log: the files of `__cluster_metadata-0`. Everything here blocks.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use klamm_protocol::{BrokerId, LeaderEpoch, Offset};
use serde::Deserialize;
use tracing::warn;

use crate::error::{KraftError, Result};
use crate::files;
use crate::image::Image;
use crate::replay::{Position, Replay, Tail};

pub(crate) const DIRECTORY: &str = "__cluster_metadata-0";
/// Beside that directory. It has the records that a new cluster begins with, which Kafka 4.4 keeps
/// in a snapshot at offset 0 instead.
pub(crate) const BOOTSTRAP: &str = "bootstrap.checkpoint";
pub(crate) const QUORUM_STATE: &str = "quorum-state";

pub(crate) struct MetadataLog {
    dir: PathBuf,
    bootstrap: PathBuf,
    /// Each list is in order of offset.
    snapshots: Vec<(Position, PathBuf)>,
    segments: Vec<(Offset, PathBuf)>,
    has_quorum_state: bool,
}

pub(crate) struct Contents {
    pub(crate) image: Image,
    pub(crate) position: Position,
    /// Empty if no file names them.
    pub(crate) voters: BTreeSet<BrokerId>,
}

impl MetadataLog {
    /// Lists the files below a log directory, which need not have any.
    pub(crate) fn find(log_dir: &Path) -> Result<Self> {
        let dir = log_dir.join(DIRECTORY);
        let names = files::list(&dir)?;
        let snapshots = names.iter().filter_map(|name| Some((snapshot_of(name)?, dir.join(name))));
        let segments = names.iter().filter_map(|name| Some((segment_of(name)?, dir.join(name))));
        Ok(Self {
            bootstrap: log_dir.join(BOOTSTRAP),
            snapshots: snapshots.collect(),
            segments: segments.collect(),
            has_quorum_state: names.iter().any(|name| name == QUORUM_STATE),
            dir,
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.dir
    }

    /// Whether Kafka has run here. If not, the directory has at most been formatted.
    pub(crate) fn has_run(&self) -> bool {
        self.has_quorum_state
            || !self.segments.is_empty()
            || self.snapshots.iter().any(|(position, _)| *position != Position::START)
    }

    pub(crate) fn read(&self) -> Result<Contents> {
        let mut replay = match self.snapshots.last() {
            Some((position, path)) => read_snapshot(*position, path)?,
            None => Replay::default(),
        };
        // The first controller copies these into the log, from its own directory.
        let mut first_records = Image::default();
        if replay.position == Position::START {
            first_records = std::mem::take(&mut replay.image);
        }
        self.add_segments(&mut replay)?;
        let Replay { mut image, position, voters, .. } = replay;
        if image.is_empty() {
            image = first_records;
        }
        if image.is_empty() && self.bootstrap.exists() {
            image = read_snapshot(Position::START, &self.bootstrap)?.image;
        }
        let voters = voters.map_or_else(|| self.static_voters(), Ok)?;
        Ok(Contents { image, position, voters })
    }

    fn add_segments(&self, replay: &mut Replay) -> Result<()> {
        let covered =
            self.segments.partition_point(|(base, _)| *base <= replay.position.end_offset);
        let mut segments = self.segments[covered.saturating_sub(1)..].iter().peekable();
        while let Some((base, path)) = segments.next() {
            let tail = replay.add_segment(*base, open(path)?);
            let Tail::Torn(byte) = tail.map_err(|reason| KraftError::unusable(path, reason))?
            else {
                continue;
            };
            if segments.peek().is_some() {
                let reason = format!("the batch at byte {byte} is damaged");
                return Err(KraftError::unusable(path, reason));
            }
            warn!("{path:?} is torn at byte {byte}, as by a crash. It is read up to there");
        }
        Ok(())
    }

    /// Kafka notes `controller.quorum.voters` here, so it does not matter what Klamm's settings say.
    fn static_voters(&self) -> Result<BTreeSet<BrokerId>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct State {
            current_voters: Option<Vec<Voter>>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Voter {
            voter_id: i32,
        }
        if !self.has_quorum_state {
            return Ok(BTreeSet::new());
        }
        let path = self.dir.join(QUORUM_STATE);
        let bytes = fs::read(&path).map_err(KraftError::io("read", &path))?;
        let voters = serde_json::from_slice(&bytes).ok().and_then(|it: State| it.current_voters);
        Ok(voters.into_iter().flatten().map(|voter| BrokerId(voter.voter_id)).collect())
    }
}

fn open(path: &Path) -> Result<BufReader<File>> {
    File::open(path).map(BufReader::new).map_err(KraftError::io("read", path))
}

fn read_snapshot(position: Position, path: &Path) -> Result<Replay> {
    Replay::from_snapshot(position, open(path)?)
        .map_err(|reason| KraftError::unusable(path, reason))
}

/// One that is being fetched or deleted has a further ending.
fn snapshot_of(name: &str) -> Option<Position> {
    let (offset, epoch) = name.strip_suffix(".checkpoint")?.split_once('-')?;
    let epoch = LeaderEpoch::from_wire(epoch.parse().ok()?)?;
    Some(Position { epoch, end_offset: Offset::from_wire(offset.parse().ok()?)? })
}

fn segment_of(name: &str) -> Option<Offset> {
    Offset::from_wire(name.strip_suffix(".log")?.parse().ok()?)
}
