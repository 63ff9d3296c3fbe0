//! Several batches in one append.

use std::time::Duration;

use klamm_protocol::records::ValidBatch;
use klamm_protocol::records::testing::{NOW, batch, batch_at, idempotent, transactional};
use klamm_protocol::{ErrorCode, LeaderEpoch};
use proptest::prelude::*;

use super::rig::*;
use crate::{AppendOrigin, Appended, Log};

fn in_runs(log: &mut Log, batches: &mut [ValidBatch]) -> Vec<Result<Appended, ErrorCode>> {
    let mut outcomes = Vec::new();
    while let rest @ [_, ..] = &mut batches[outcomes.len()..] {
        match log.append_as_leader(rest, LeaderEpoch(0), AppendOrigin::Client, NOW) {
            Ok(run) => outcomes.extend(run.into_iter().map(Ok)),
            Err(error) => outcomes.push(Err(error.code())),
        }
    }
    outcomes
}

fn sequences(range: std::ops::Range<i32>) -> Vec<ValidBatch> {
    range.map(|sequence| idempotent(1, 0, sequence, &["abcd"])).collect()
}

#[test]
fn a_producers_consecutive_batches_share_one_write() {
    let rig = Rig::new();
    let mut log = rig.create(0);
    log.fill(1);
    let before = rig.disk.calls();
    assert!(in_runs(&mut log, &mut sequences(0..5)).iter().all(Result::is_ok));
    assert_eq!(rig.disk.calls() - before, 1);
    assert_eq!(log.offsets(), span(0..6));
}

#[test]
fn a_failed_write_leaves_none_of_its_batches() {
    let rig = Rig::new();
    let mut log = rig.create(0);
    log.fill(1);
    rig.disk.set_free_space(Some(0));
    let run = log.append_as_leader(&mut sequences(0..3), LeaderEpoch(0), AppendOrigin::Client, NOW);
    assert!(run.is_err());
    assert_eq!((log.offsets(), log.active_producers()), (vec![0], vec![]));
}

/// Mostly what carries on from the batch before, with gaps, repeats and other writers between.
fn arrivals() -> impl Strategy<Value = Vec<ValidBatch>> {
    prop::collection::vec((0..24u8, 1..3usize), 1..40).prop_map(|steps| {
        let (mut producer, mut epoch, mut sequence, mut time) = (Some(1), 0, i32::MAX - 3, NOW);
        let step = |(change, count): (u8, usize)| {
            match change {
                0 => producer = None,
                1 => producer = Some(1),
                2 => producer = Some(2),
                3 => (epoch, sequence) = (epoch + 1, 0),
                4 => sequence = sequence.wrapping_sub(count as i32) & i32::MAX,
                5 => sequence = sequence.wrapping_add(1) & i32::MAX,
                6 => time = time + Duration::from_secs(40),
                _ => {}
            }
            let (values, first) = (&["abcd", "efgh"][..count], sequence);
            sequence = sequence.wrapping_add(count as i32) & i32::MAX;
            match producer {
                Some(id) if change == 7 => transactional(id, epoch, first, values),
                Some(id) => idempotent(id, epoch, first, values),
                None if change == 8 => batch(values),
                None => batch_at(time, values),
            }
        };
        steps.into_iter().map(step).collect()
    })
}

proptest! {
    #![proptest_config(super::seeded(300))]

    #[test]
    fn batches_fare_together_as_they_do_one_by_one(mut batches in arrivals()) {
        let rigs = [(); 2].map(|()| Rig::with(|config| config.segment = Duration::from_secs(60)));
        let [mut alone, mut together] = rigs.each_ref().map(|rig| rig.create(0));
        let add = |batch: &ValidBatch| alone.try_add(batch.clone()).map_err(|error| error.code());
        let expected: Vec<_> = batches.iter().map(add).collect();

        assert_eq!(in_runs(&mut together, &mut batches), expected);
        assert_eq!(together.bytes(), alone.bytes());
        assert_eq!(together.active_producers(), alone.active_producers());
        assert_eq!(rigs[1].offsets_of("log"), rigs[0].offsets_of("log"));
    }
}
