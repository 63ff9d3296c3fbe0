//! Flips a bit in a file of a log directory, or loses the file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use klamm_log::{Disk, MemoryDisk};
use klamm_protocol::records::batches;
use tracing::info;

use crate::machine::chance::one_in;
use crate::topics::Topic;

/// The bytes of a batch that hold its base offset.
const BASE_OFFSET_BYTES: usize = 8;

/// Whether the records themselves may be hit, or only the files that follow from them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RotScope {
    Segments,
    OtherFiles,
}

#[derive(Default)]
pub(super) struct Rot {
    /// Each log is hit once. Two faults in one could hide each other.
    hit: BTreeSet<String>,
}

impl Rot {
    pub(super) fn strike(&mut self, disk: &MemoryDisk, log_dir: &Path, scope: RotScope) {
        let mut files: Vec<(String, PathBuf)> = Vec::new();
        for name in names(disk, log_dir) {
            let path = log_dir.join(&name);
            if name.ends_with("-checkpoint") {
                files.push((name, path));
            } else if topic_of(&name).is_some() && !self.hit.contains(&name) {
                let closed = closed_files(disk, &path).into_iter();
                files.extend(closed.map(|file| (name.clone(), path.join(file))));
            }
        }
        let is_segment = |path: &Path| path.extension().is_some_and(|it| it == "log");
        files.retain(|(_, path)| is_segment(path) == (scope == RotScope::Segments));
        let Some((log, path)) = fastrand::choice(files) else { return };
        let Ok(bytes) = disk.open(&path).and_then(|file| file.map()) else { return };
        let bytes = (*bytes).as_ref();
        if bytes.is_empty() || one_in(3) {
            info!("Losing {path:?}");
            disk.lose(&path).expect("it has been read");
        } else {
            let bit = fastrand::usize(..bytes.len() * 8);
            // A batch that moves within a gap of a compacted log cannot be told from a right one.
            let is_compacted = topic_of(&log).is_some_and(Topic::is_compacted);
            if is_compacted && is_segment(&path) && is_in_base_offset(bytes, bit / 8) {
                return;
            }
            info!("Flipping bit {bit} of {path:?}");
            disk.flip(&path, bit).expect("it has been read");
        }
        self.hit.insert(log);
    }
}

fn names(disk: &MemoryDisk, dir: &Path) -> Vec<String> {
    disk.list(dir).unwrap_or_default().into_iter().map(|entry| entry.name).collect()
}

fn topic_of(dir_name: &str) -> Option<Topic> {
    let (topic, partition) = dir_name.rsplit_once('-')?;
    Topic::all().find(|it| it.name() == topic && partition.parse::<i32>().is_ok())
}

/// The files of the segments whose flush has ended, which the snapshot after them shows. With any of
/// those, also the log's own files.
fn closed_files(disk: &MemoryDisk, dir: &Path) -> Vec<String> {
    let all = names(disk, dir);
    let offset = |name: &str| name.split_once('.')?.0.parse::<i64>().ok();
    let is_next_base =
        |name: &&String| name.ends_with(".log") && all.contains(&name.replace(".log", ".snapshot"));
    let is_being_replaced = |name: &String| name.ends_with(".swap") || name.ends_with(".cleaned");
    let Some(below) = all.iter().rfind(is_next_base).and_then(|name| offset(name)) else {
        return Vec::new();
    };
    let mut closed: Vec<_> =
        all.iter().filter(|it| offset(it).is_some_and(|it| it < below)).cloned().collect();
    if closed.is_empty() || all.iter().any(is_being_replaced) {
        return Vec::new();
    }
    closed.extend(["leader-epoch-checkpoint", "partition.metadata"].map(String::from));
    closed
}

fn is_in_base_offset(segment: &[u8], byte: usize) -> bool {
    let mut start = 0;
    batches(segment).map_while(Result::ok).any(|batch| {
        let is_inside = (start..start + BASE_OFFSET_BYTES).contains(&byte);
        start += batch.header().size();
        is_inside
    })
}
