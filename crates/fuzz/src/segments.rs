//! The input is a byte that picks a file of a stopped broker, and then that file's new content.

use std::io::IoSlice;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use klamm_config::TopicConfig;
use klamm_log::{
    AppendOrigin, DirOptions, Disk, Expected, FlushScope, Loaded, Log, LogDirs, LogError,
    MemoryDisk, ReadLimit,
};
use klamm_protocol::records::testing::{NOW, batch, batch_at, idempotent, marker, transactional};
use klamm_protocol::records::{TxnOutcome, ValidBatch, batches};
use klamm_protocol::{Incarnation, LeaderEpoch, Timestamp, TopicPartition};

use crate::batches::repair_checksums;

const DIR: &str = "/a";
const FOLDER: &str = "/a/t-0";
/// A snapshot has a version, a checksum, and then what that covers.
const SNAPSHOT_CRC: std::ops::Range<usize> = 2..6;
const ONE_BATCH: ReadLimit = ReadLimit { max_bytes: 0, at_least_one_batch: true };

#[derive(Clone, Copy, PartialEq)]
enum Stop {
    BeforeAnyFlush,
    AfterAFlush,
    Clean,
}

/// What a broker left on its disk.
struct Remains {
    stop: Stop,
    files: Vec<(PathBuf, Vec<u8>)>,
    batches: Vec<u8>,
}

static REMAINS: LazyLock<[Remains; 3]> =
    LazyLock::new(|| [Stop::BeforeAnyFlush, Stop::AfterAFlush, Stop::Clean].map(run_broker));

static CONFIG: LazyLock<Arc<TopicConfig>> = LazyLock::new(|| {
    Arc::new(TopicConfig { segment_bytes: 400, index_interval_bytes: 100, ..Default::default() })
});

fn choices() -> impl Iterator<Item = (&'static Remains, &'static (PathBuf, Vec<u8>))> {
    REMAINS.iter().flat_map(|remains| remains.files.iter().map(move |file| (remains, file)))
}

pub fn check(input: &[u8]) -> Option<()> {
    let (&choice, content) = input.split_first()?;
    let (remains, (path, _)) = choices().nth(choice.into())?;
    let disk = MemoryDisk::default();
    disk.create_dir(Path::new(FOLDER)).unwrap();
    remains.files.iter().for_each(|(path, bytes)| write(&disk, path, bytes));
    write(&disk, path, &repaired(path, content));

    let is_segment = path.extension() == Some("log".as_ref());
    let is_derived =
        path.starts_with(FOLDER) && !is_segment && !path.ends_with("partition.metadata");
    let (dirs, mut log) = match start(&disk) {
        Ok(Some(started)) => started,
        Ok(None) => {
            assert!(!is_derived, "{path:?} keeps the log from loading");
            return None;
        }
        Err(error) => {
            assert!(!is_derived && !error.fails_directory(), "{path:?} stops start-up: {error}");
            return None;
        }
    };
    let marks = [log.start_offset(), log.last_stable_offset(), log.high_watermark()];
    assert!(marks.is_sorted() && log.high_watermark() <= log.end_offset());
    drop(log.search_max_timestamp().run());
    if is_derived {
        assert!(read(&log) == remains.batches, "{path:?} changed the records");
    } else if !is_segment || remains.stop != Stop::BeforeAnyFlush {
        // Flushed records are not checked at start-up, so reading them may fail.
        drop(log.read(log.start_offset(), log.end_offset(), ONE_BATCH).unwrap().run());
        return Some(());
    }

    append(&mut log, batch(&["more"]));
    let before = read(&log);
    stop_cleanly(&dirs, &mut log);
    let (_dirs, log) = start(&disk).unwrap().unwrap();
    assert!(read(&log) == before, "a restart changed the records");
    Some(())
}

fn repaired(path: &Path, content: &[u8]) -> Vec<u8> {
    let mut bytes = content.to_vec();
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("log") => repair_checksums(&mut bytes),
        Some("snapshot") if bytes.len() >= SNAPSHOT_CRC.end => {
            let crc = klamm_protocol::crc32c(&[&bytes[SNAPSHOT_CRC.end..]]);
            bytes[SNAPSHOT_CRC].copy_from_slice(&crc.to_be_bytes());
        }
        _ => {}
    }
    bytes
}

/// Every batch, each looked up by its offset, and checked for its order and its checksum.
fn read(log: &Log) -> Vec<u8> {
    let (mut all, mut from) = (Vec::new(), log.start_offset());
    loop {
        let range = log.read(from, log.end_offset(), ONE_BATCH).unwrap().run().unwrap();
        let bytes = range.read().unwrap();
        let Some(batch) = batches(&bytes).next().transpose().unwrap() else { break };
        batch.check_crc().unwrap();
        assert!(batch.header().base_offset() >= from);
        from = batch.header().next_offset();
        all.extend(batch.as_bytes());
    }
    assert_eq!(from, log.end_offset());
    all
}

fn open(disk: &MemoryDisk) -> Result<LogDirs, LogError> {
    LogDirs::open(Arc::new(disk.clone()), &[DIR.into()], DirOptions::new(Rng::with_seed(1)))
}

fn load(dirs: &LogDirs) -> Result<Loaded, LogError> {
    dirs.load(&Expected { config_for: &|_| CONFIG.clone(), only_copies: Default::default() }, NOW)
}

/// `None` if the log was set aside, or is damaged.
fn start(disk: &MemoryDisk) -> Result<Option<(LogDirs, Log)>, LogError> {
    disk.kill();
    let dirs = open(disk)?;
    let log = load(&dirs)?.logs.pop();
    Ok(log.map(|log| (dirs, log)))
}

fn stop_cleanly(dirs: &LogDirs, log: &mut Log) {
    log.close().unwrap();
    dirs.mark_clean_stop(Incarnation(1)).unwrap();
}

fn append(log: &mut Log, batch: ValidBatch) {
    let epoch = log.latest_epoch().unwrap_or(LeaderEpoch(0));
    log.append_as_leader(&mut [batch], epoch, AppendOrigin::Coordinator, NOW).unwrap();
}

fn write(disk: &MemoryDisk, path: &Path, bytes: &[u8]) {
    disk.create(path).unwrap().write_at(&[IoSlice::new(bytes)], 0).unwrap();
}

/// Writes two segments, with several epochs, an aborted transaction and an open one.
fn run_broker(stop: Stop) -> Remains {
    let disk = MemoryDisk::default();
    let dirs = open(&disk).unwrap();
    load(&dirs).unwrap();
    let dir = dirs.ids().next().unwrap();
    let id = "AAAAAAAAAAAAAAAAAAAAAg".parse().unwrap();
    let mut log = dirs.create(dir, TopicPartition::new("t", 0), id, CONFIG.clone(), NOW).unwrap();
    append(&mut log, transactional(1, 0, 0, &["a", "b"]));
    append(&mut log, marker(1, 0, TxnOutcome::Abort));
    append(&mut log, idempotent(2, 0, 0, &["c"]));
    append(&mut log, transactional(3, 0, 0, &["d"]));
    for step in 1..7 {
        log.begin_epoch(LeaderEpoch(step / 2));
        append(&mut log, batch_at(Timestamp(NOW.0 + i64::from(step)), &["e"]));
    }
    log.set_high_watermark(log.end_offset());
    let batches = read(&log);
    match stop {
        Stop::BeforeAnyFlush => {}
        Stop::AfterAFlush => {
            let flushed = log.begin_flush(FlushScope::Everything).unwrap().run().unwrap();
            log.finish_flush(flushed);
            dirs.write_checkpoints(dir, [log.checkpoint()]).unwrap();
        }
        Stop::Clean => stop_cleanly(&dirs, &mut log),
    }
    Remains { stop, files: [files(&disk, DIR), files(&disk, FOLDER)].concat(), batches }
}

fn files(disk: &MemoryDisk, dir: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let entries = disk.list(Path::new(dir)).unwrap().into_iter().filter(|entry| !entry.is_dir);
    let read = |path: PathBuf| {
        let mapping = disk.open(&path).unwrap().map().unwrap();
        (path, (*mapping).as_ref().to_vec())
    };
    entries.map(|entry| Path::new(dir).join(entry.name)).map(read).collect()
}

/// Each file as it was.
pub fn seeds() -> Vec<Vec<u8>> {
    let numbered = choices().zip(0_u8..);
    numbered.map(|((_, (_, bytes)), choice)| [&[choice][..], bytes].concat()).collect()
}
