//! Any one file of a log directory is damaged or lost. The log then gives what it gave before, or
//! refuses and names the file. Another replica heals it, and a repair keeps all that is intact.

use std::ops::Range;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use klamm_protocol::records::TxnOutcome::{Abort, Commit};
use klamm_protocol::records::testing::{NOW, batch_at, keyed, marker, transactional, values};
use klamm_protocol::records::{Batch, batches};
use klamm_protocol::{BrokerId, Incarnation, LeaderEpoch, Offset, Timestamp};
use proptest::prelude::*;

use super::rig::*;
use super::seeded;
use crate::error::Result;
use crate::*;

const START: i64 = 4;
const END: Offset = Offset(45);

#[derive(Clone, Copy, Debug)]
enum Harm {
    Remove,
    Flip(prop::sample::Index),
    Cut(prop::sample::Index),
    Zero(prop::sample::Index, usize),
    Extend,
}

fn harms() -> impl Strategy<Value = Harm> {
    prop_oneof![
        2 => Just(Harm::Remove),
        8 => any::<prop::sample::Index>().prop_map(Harm::Flip),
        2 => any::<prop::sample::Index>().prop_map(Harm::Cut),
        2 => (any::<prop::sample::Index>(), 1..200usize).prop_map(|(at, size)| Harm::Zero(at, size)),
        1 => Just(Harm::Extend),
    ]
}

/// Five segments of three epochs, with transactions of both outcomes, and deleted records.
fn history() -> (Rig, Log) {
    let rig = Rig::new();
    rig.dirs.adopt("cluster", BrokerId(1)).unwrap();
    rig.dirs.begin_run(Incarnation(7));
    let mut log = rig.create(0);
    for round in 0..9 {
        log.begin_epoch(LeaderEpoch(round / 3));
        log.add(transactional(1, 0, 2 * round, &["a", "b"]));
        log.add(batch_at(Timestamp(NOW.0 + i64::from(round * 7 % 9)), &["c"]));
        log.add(marker(1, 0, if round % 2 == 0 { Abort } else { Commit }));
        log.fill(1);
    }
    log.commit();
    log.advance_start_offset(Offset(START));
    rig.settle(&mut log);
    rig.dirs.sync_journal(log.dir()).map(drop).unwrap();
    (rig, log)
}

/// All that a client or a follower can learn of a log.
#[derive(Debug, PartialEq)]
struct View {
    offsets: [Offset; 4],
    topic_id: Option<klamm_protocol::TopicId>,
    /// From each offset: the first batch, its epoch, and the aborted transactions that it is in.
    reads: Vec<(Vec<u8>, Option<LeaderEpoch>, Vec<AbortedTransaction>)>,
    searches: Vec<Option<TimestampOffset>>,
    producers: String,
}

fn view(log: &Log) -> Result<View> {
    let (start, end) = (log.start_offset(), log.end_offset());
    let mut reads = Vec::new();
    for offset in (start.0..end.0).map(Offset) {
        let limit = ReadLimit { max_bytes: 1, at_least_one_batch: true };
        let range = log.read(offset, end, limit)?.run()?;
        let bytes = range.read_if_hot().map_or_else(|| range.read_verified(), Ok)?;
        let mut aborted = log.aborted_transactions().within(offset..range.upper_bound());
        aborted.retain(|transaction| transaction.first_offset <= offset);
        reads.push((bytes.to_vec(), log.epoch_at(offset), aborted));
    }
    let search = |delay| log.search_time(Timestamp(NOW.0 + delay)).run();
    let mut searches = (0..10).map(search).collect::<Result<Vec<_>>>()?;
    searches.push(log.search_max_timestamp().run()?);
    Ok(View {
        offsets: [start, log.last_stable_offset(), log.high_watermark(), end],
        topic_id: log.topic_id(),
        reads,
        searches,
        producers: format!("{:?}", log.active_producers()),
    })
}

fn all_files(rig: &Rig, dir: &Path) -> Vec<PathBuf> {
    let entries = rig.disk.list(dir).unwrap().into_iter();
    let expand = |entry: DirEntry| match (dir.join(entry.name), entry.is_dir) {
        (path, true) => all_files(rig, &path),
        (path, false) => vec![path],
    };
    entries.flat_map(expand).collect()
}

fn harm(rig: &Rig, path: &str, harm: Harm) {
    if let Harm::Remove = harm {
        return rig.remove(path);
    }
    rig.edit(path, |bytes| match harm {
        Harm::Extend => bytes.extend([0x5a; 70]),
        _ if bytes.is_empty() => {}
        Harm::Flip(at) => {
            let bit = at.index(bytes.len() * 8);
            bytes[bit / 8] ^= 1 << (bit % 8);
        }
        Harm::Cut(at) => bytes.truncate(at.index(bytes.len())),
        Harm::Zero(at, size) => {
            let start = at.index(bytes.len());
            bytes[start..].iter_mut().take(size).for_each(|byte| *byte = 0);
        }
        Harm::Remove => unreachable!("it has been removed"),
    });
}

/// A log as `history` leaves it, after `damage` has been done to the stopped broker.
fn damaged(is_clean: bool, damage: impl FnOnce(&Rig)) -> Rig {
    let (rig, log) = history();
    if is_clean {
        rig.stop(log);
    }
    rig.disk.kill();
    damage(&rig);
    rig
}

/// The view, or else the log as it is withdrawn.
fn view_or_withdraw(log: StoredLog) -> Result<View, std::sync::Arc<DamagedLog>> {
    match log {
        StoredLog::Damaged(log) => Err(log),
        StoredLog::Whole(log) => view(&log).map_err(|cause| {
            assert!(cause.is_damage(), "{cause}");
            DamagedLog::from_log(*log, cause).unwrap().into()
        }),
    }
}

/// Mends the segment that the cause names, with what `fetch` gives.
fn heal(rig: &Rig, log: &DamagedLog, fetch: impl Fn(Offset) -> Vec<u8>) -> Log {
    for _ in 0..5 {
        let mut rewrite = log.begin_rewrite().unwrap().unwrap();
        while let Some(Range { start, .. }) = { rewrite.missing().next() } {
            assert_eq!(
                rewrite.fill(&fetch(start), END, Gaps::Accepted).unwrap(),
                Filled::Some,
                "at {start}"
            );
        }
        rewrite.finish(rig.config.cleanup_policy.compact).unwrap();
        if let Some(whole) = log.reload(rig.config.clone(), NOW).unwrap() {
            return whole;
        }
    }
    panic!("it is not healed: {}", log.cause());
}

fn from(log: &Log) -> impl Fn(Offset) -> Vec<u8> {
    |offset| {
        let limit = ReadLimit { max_bytes: 200, at_least_one_batch: true };
        log.read(offset, log.high_watermark(), limit).unwrap().run().unwrap().read().unwrap().into()
    }
}

fn findings(rig: &mut Rig, mode: RepairMode) -> Vec<Finding> {
    rig.open_again().unwrap();
    let mut found = Vec::new();
    assert_eq!(repair(&rig.dirs, mode, |_| true, |finding| found.push(finding)).unwrap(), 1);
    found
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn any_damaged_file_gives_the_right_data_or_a_refusal_and_is_healed(
        is_clean: bool,
        which: prop::sample::Index,
        is_segment: bool,
        how in harms(),
    ) {
        let (_other_rig, other) = history();
        let (expected, mut path) = (view(&other).unwrap(), String::new());
        let mut rig = damaged(is_clean, |rig| {
            let mut files = all_files(rig, Path::new("/a"));
            files.retain(|file| file.extension().is_some_and(|it| it == "log") == is_segment);
            path = which.get(&files).display().to_string();
            harm(rig, &path, how);
        });
        let log = match rig.start_stored() {
            Ok(mut logs) => logs.pop().unwrap(),
            Err(refusal) => {
                prop_assert!(path.ends_with("meta.properties"), "{path}: {refusal}");
                prop_assert!(refusal.to_string().contains("/a"), "{refusal}");
                return Ok(());
            }
        };
        let found = view_or_withdraw(log).unwrap_or_else(|damaged| {
            let cause = damaged.cause().to_string();
            assert!(cause.contains(&path), "{path}: {cause}");
            view(&heal(&rig, &damaged, from(&other))).unwrap()
        });
        prop_assert!(found == expected, "{path}: {found:?}");
        prop_assert_eq!(view(&rig.start_one()).unwrap(), expected, "{}", path);
    }

    #[test]
    fn a_repair_keeps_every_intact_batch_and_names_exactly_the_rest(
        is_clean: bool,
        which: prop::sample::Index,
        how in harms(),
    ) {
        let before = values(&history().1.bytes());
        let mut harmed = Vec::new();
        let mut rig = damaged(is_clean, |rig| {
            let path = file(*which.get(&rig.offsets_of("log")), "log");
            let whole = rig.read(&path);
            harm(rig, &path, how);
            let left = if let Harm::Remove = how { Vec::new() } else { rig.read(&path) };
            let mut position = 0;
            for batch in batches(&whole).map(Result::unwrap) {
                let (header, bytes) = (batch.header(), position..position + batch.as_bytes().len());
                if left.get(bytes.clone()) != Some(batch.as_bytes()) {
                    harmed.extend(header.base_offset().0..header.next_offset().0);
                }
                position = bytes.end;
            }
        });
        let files = all_files(&rig, Path::new("/a"));
        let checked = findings(&mut rig, RepairMode::Check);
        prop_assert_eq!(all_files(&rig, Path::new("/a")), files);
        prop_assert_eq!(&findings(&mut rig, RepairMode::Execute), &checked);
        prop_assert_eq!(findings(&mut rig, RepairMode::Check), []);

        let lost = checked.iter().flat_map(|finding| &finding.lost);
        let lost: Vec<i64> = lost.flat_map(|offsets| offsets.start.0..offsets.end.0).collect();
        prop_assert!(lost.iter().all(|offset| harmed.contains(offset)), "{lost:?} of {harmed:?}");
        let log = rig.start_one();
        let kept = before.iter().filter(|(offset, _)| !lost.contains(offset));
        let found = values(&log.bytes()).into_iter().filter(|(offset, _)| *offset >= START);
        prop_assert!(found.eq(kept.filter(|(offset, _)| *offset >= START).cloned()));
        prop_assert_eq!(log.end_offset(), END);
    }

    #[test]
    fn a_crash_while_healing_leaves_the_log_damaged_or_whole(
        changes in 0..40u64,
        seed: u64,
        how in harms(),
    ) {
        let (_other_rig, other) = history();
        let mut rig = damaged(true, |rig| harm(rig, &file(rig.offsets_of("log")[1], "log"), how));
        let Err(log) = view_or_withdraw(rig.start_stored().unwrap().remove(0)) else { return Ok(()) };
        rig.disk.fail_after(changes);
        let _ = (|| {
            let mut rewrite = log.begin_rewrite()?.unwrap();
            while let Some(Range { start, .. }) = { rewrite.missing().next() } {
                rewrite.fill(&from(&other)(start), END, Gaps::Accepted)?;
            }
            rewrite.finish(false)?;
            log.reload(rig.config.clone(), NOW)
        })();
        rig.disk.crash(&mut Rng::with_seed(seed));
        let found = view_or_withdraw(rig.start_stored().unwrap().remove(0))
            .unwrap_or_else(|log| view(&heal(&rig, &log, from(&other))).unwrap());
        prop_assert_eq!(found, view(&other).unwrap());
    }
}

fn flip_in_second_batch(rig: &Rig, base: i64) {
    let size = Batch::parse(&rig.read(&file(base, "log"))).unwrap().header().size();
    rig.disk.flip(Path::new(&file(base, "log")), 8 * (size + 65)).unwrap();
}

fn withdrawn(rig: &mut Rig) -> std::sync::Arc<DamagedLog> {
    view_or_withdraw(rig.start_stored().unwrap().remove(0)).unwrap_err()
}

#[test]
fn what_this_process_wrote_is_verified_once_it_has_left_the_page_cache() {
    let (rig, log) = history();
    let range = || log.read(Offset(START), Offset(9), UNLIMITED).unwrap().run().unwrap();
    assert!(range().is_hot());
    rig.disk.flip(Path::new(&file(0, "log")), 8 * 400).unwrap();
    assert!(!range().is_hot() && range().read_if_hot().is_none());
    assert!(range().verify().unwrap_err().to_string().contains(&file(0, "log")));
}

#[test]
fn a_leader_epoch_whose_sign_has_flipped_is_damage() {
    let mut rig = damaged(true, |rig| {
        rig.edit(&file(0, "log"), |bytes| {
            let mut start = 0;
            for _ in 0..3 {
                start += Batch::parse(&bytes[start..]).unwrap().header().size();
            }
            bytes[start + 12] ^= 0x80;
        });
    });

    assert!(view_or_withdraw(rig.start_stored().unwrap().remove(0)).is_err());
}

#[test]
fn what_another_process_wrote_is_verified_once() {
    let log = damaged(true, |_| {}).start_one();
    let range = || log.read(Offset(START), Offset(9), UNLIMITED).unwrap().run().unwrap();
    assert!(!range().is_hot());
    range().verify().unwrap();
    assert!(range().is_hot());
}

#[test]
fn two_replicas_that_are_damaged_in_different_places_heal_each_other() {
    let expected = view(&history().1).unwrap();
    let mut rigs = [1, 2]
        .map(|index| damaged(true, |rig| flip_in_second_batch(rig, rig.offsets_of("log")[index])));
    let [first, second] = [0, 1].map(|index| withdrawn(&mut rigs[index]));
    let lost = first.begin_rewrite().unwrap().unwrap().missing().next().unwrap();
    assert!(first.read(lost.start).unwrap().is_empty());

    let first = heal(&rigs[0], &first, |offset| second.read(offset).unwrap().into());
    let second = heal(&rigs[1], &second, from(&first));
    assert_eq!(view(&first).unwrap(), expected);
    assert_eq!(view(&second).unwrap(), expected);
    assert_eq!(rigs[0].offsets_of("log.damaged"), [rigs[0].offsets_of("log")[1]]);
}

#[test]
fn records_of_another_epoch_heal_nothing_and_the_log_can_be_truncated_instead() {
    let mut rig = damaged(true, |rig| flip_in_second_batch(rig, rig.offsets_of("log")[1]));
    let log = withdrawn(&mut rig);
    let mut rewrite = log.begin_rewrite().unwrap().unwrap();
    let lost = rewrite.missing().next().unwrap();
    let mut usurper = Rig::new().create(0);
    usurper.begin_epoch(LeaderEpoch(9));
    usurper.fill(45);
    usurper.commit();
    assert_eq!(
        rewrite.fill(&from(&usurper)(lost.start), END, Gaps::Accepted).unwrap(),
        Filled::Nothing
    );

    rewrite.truncate().unwrap();
    let log = log.reload(rig.config.clone(), NOW).unwrap().unwrap();
    assert_eq!([log.high_watermark(), log.end_offset()], [lost.start; 2]);
    assert_eq!(rig.start_one().end_offset(), lost.start);
}

#[test]
fn what_only_the_journal_had_survives_while_its_log_is_damaged() {
    let (mut rig, mut log) = history();
    let active = file(*rig.offsets_of("log").last().unwrap(), "log");
    let flushed = rig.read(&active);
    log.fill(1);
    rig.dirs.sync_journal(log.dir()).map(drop).unwrap();
    rig.write(&active, flushed);
    rig.remove(&file(rig.offsets_of("log")[1], "log"));
    (0..2).for_each(|_| drop(withdrawn(&mut rig)));

    assert_eq!(findings(&mut rig, RepairMode::Execute).len(), 1);
    assert_eq!(values(&rig.start_one().bytes()).pop(), Some((45, "0045".into())));
}

#[test]
fn aborted_records_that_a_less_compacted_replica_supplies_stay_aborted() {
    let compacted = || {
        let rig = Rig::with(|config| {
            (config.cleanup_policy.compact, config.cleanup_policy.delete) = (true, false);
            config.min_cleanable_dirty_ratio = 0.0;
        });
        let mut log = rig.create(0);
        log.add(transactional(1, 0, 0, &["aborted"]));
        log.add(marker(1, 0, Abort));
        log.add(transactional(1, 0, 1, &["aborted too"]));
        log.add(marker(1, 0, Abort));
        (0..25).for_each(|key| _ = log.add(keyed(&[(&key.to_string(), Some("v"))])));
        log.commit();
        rig.settle(&mut log);
        (rig, log)
    };
    let ((mut rig, mut log), (_other_rig, other)) = (compacted(), compacted());
    let mut job = log.begin_compaction(NOW, 1 << 20, &mut Rng::with_seed(0)).unwrap();
    while log.advance_compaction(&mut job) {
        job.run().unwrap();
    }
    let aborted = |log: &Log| log.aborted_transactions().within(Offset(0)..Offset(4));
    assert_ne!(aborted(&log), aborted(&other));
    rig.stop(log);
    rig.remove(&file(0, "log"));

    let log = withdrawn(&mut rig);
    assert_eq!(aborted(&heal(&rig, &log, from(&other))), aborted(&other));
}

#[test]
fn an_only_copy_whose_directory_is_gone_stays_lost_until_it_is_repaired() {
    for (gone, end) in [("/a/t-0", 45), ("/a", 0)] {
        let mut rig = damaged(true, |rig| rig.disk.lose(Path::new(gone)).unwrap());
        rig.only_copies.insert(klamm_protocol::TopicPartition::new("t", 0), topic_id(1));
        for _ in 0..2 {
            assert!(rig.start_error().starts_with("\"/a/t-0\" was missing"));
        }
        let [finding] = findings(&mut rig, RepairMode::Execute).try_into().unwrap();
        assert_eq!(finding.lost, Vec::from_iter((end > 0).then_some(Offset(START)..Offset(end))));
        assert_eq!(rig.start_one().end_offset(), Offset(end));
    }
}

#[test]
fn a_sector_that_cannot_be_read_is_damage_and_is_healed() {
    let (_other_rig, other) = history();
    let mut rig = damaged(true, |rig| {
        rig.disk.break_sector(Path::new(&file(rig.offsets_of("log")[1], "log")), 300).unwrap();
    });
    let log = withdrawn(&mut rig);
    assert!(log.cause().to_string().ends_with("the disk cannot read it"));
    assert_eq!(view(&heal(&rig, &log, from(&other))).unwrap(), view(&other).unwrap());
    assert!(!rig.dirs.has_offline());
}

#[test]
fn the_gap_of_a_repaired_replica_fills_nothing_unless_gaps_are_accepted() {
    let harm = |rig: &Rig| flip_in_second_batch(rig, rig.offsets_of("log")[1]);
    let (mut repaired, mut rig) = (damaged(true, harm), damaged(true, harm));
    findings(&mut repaired, RepairMode::Execute);
    let mut rewrite = withdrawn(&mut rig).begin_rewrite().unwrap().unwrap();
    let fetched = from(&repaired.start_one())(rewrite.missing().next().unwrap().start);
    assert_eq!(rewrite.fill(&fetched, END, Gaps::Refused).unwrap(), Filled::Nothing);
    assert_eq!(rewrite.fill(&fetched, END, Gaps::Accepted).unwrap(), Filled::Some);
}
