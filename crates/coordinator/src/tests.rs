//! The runtime, driven through a small machine that keeps a list of notes.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use klamm_protocol::messages::transaction_state::TransactionLogKey;
use klamm_protocol::messages::{Malformed, Stored, TooLong};
use klamm_protocol::records::{BatchBuilder, Compression, Marker, TxnOutcome};
use klamm_protocol::{ErrorCode, Offset, ProducerEpoch, ProducerId};
use tokio::time::{Instant, advance};

use crate::record::{RawRecord, StateRecord};
use crate::testing::{FakeLog, RuntimeClock};
use crate::{Coordinator, EffectsOf, Origin, Parked, StateLog, StateMachine, partition_for};

const SECOND: Duration = Duration::from_secs(1);
const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);

struct Note(String);

impl StateRecord for Note {
    fn encode(&self, out: &mut RawRecord) -> Result<(), TooLong> {
        out.set_key(0, &TransactionLogKey { transactional_id: self.0.clone().into() })
    }

    fn decode(raw: &RawRecord) -> Result<Option<Self>, Malformed> {
        Ok(TransactionLogKey::read(&raw.key)?.map(|key| Self(key.transactional_id.to_string())))
    }
}

#[derive(Default)]
struct Notes {
    seen: Vec<String>,
    refused: usize,
    waiter: Option<Parked<&'static str>>,
}

impl StateMachine for Notes {
    type Record = Note;
    type Timer = &'static str;

    fn apply(&mut self, Note(text): Note, origin: Origin) {
        let producer = origin.transaction.map(|id| format!(" by {id}")).unwrap_or_default();
        self.seen.push(format!("{text}@{}{producer}", origin.offset));
    }

    fn apply_marker(&mut self, producer: ProducerId, outcome: TxnOutcome) {
        self.seen.push(format!("{outcome:?} by {producer}"));
    }

    fn loaded(&mut self, _: &mut EffectsOf<Self>) {}

    fn timer_fired(&mut self, timer: &'static str, effects: &mut EffectsOf<Self>) {
        effects.write(Note(timer.into()));
        if let Some(waiter) = self.waiter.take() {
            effects.reply(waiter, Ok(timer));
        }
    }

    fn refused(&mut self, records: Vec<Note>, _: &mut EffectsOf<Self>) {
        self.refused += records.len();
    }
}

fn leading(log: &Arc<FakeLog>) -> Coordinator<Notes> {
    let clock = RuntimeClock::start();
    let notes = Coordinator::new("notes".into(), COMMIT_TIMEOUT, clock, <_>::default(), |_, _| {
        Notes::default()
    });
    notes.set_partition_count(1);
    notes.lead(0, log.clone());
    notes
}

async fn write(notes: &Coordinator<Notes>, texts: &[&str]) -> Result<(), ErrorCode> {
    let decision = |_: &mut Notes, effects: &mut EffectsOf<Notes>| {
        texts.iter().for_each(|&text| effects.write(Note(text.into())));
        Ok(())
    };
    notes.decide("key", decision).await
}

async fn read(notes: &Coordinator<Notes>) -> Result<Vec<String>, ErrorCode> {
    notes.decide("key", |notes, _| Ok(notes.seen.clone())).await
}

async fn read_once_loaded(notes: &Coordinator<Notes>) -> Result<Vec<String>, ErrorCode> {
    loop {
        match read(notes).await {
            Err(ErrorCode::CoordinatorLoadInProgress) => tokio::task::yield_now().await,
            outcome => return outcome,
        }
    }
}

async fn wait_for_timer(
    notes: &Coordinator<Notes>,
    timer: &'static str,
    delay: Duration,
) -> Result<&'static str, ErrorCode> {
    let decision = |notes: &mut Notes, parked, effects: &mut EffectsOf<Notes>| {
        notes.waiter = Some(parked);
        effects.schedule(timer, delay);
    };
    notes.decide_parked("key", decision).await
}

fn append_key(log: &FakeLog, key: &[u8]) {
    let mut batch = BatchBuilder::new(Compression::None, RuntimeClock::START);
    batch.push(Some(key), None);
    log.append(batch.finish()).unwrap();
}

#[test]
fn keys_hash_as_java_strings_do() {
    assert_eq!(partition_for("hello", i32::MAX), 99_162_322);
    assert_eq!(partition_for("Hello World", i32::MAX), 862_545_276, "the hash is negative");
    assert_eq!(partition_for("\u{1f600}", i32::MAX), 1_772_899, "two UTF-16 units");
    assert_eq!(partition_for("polygenelubricants", 50), 0, "the hash is i32::MIN");
    assert_eq!(partition_for("hello", 50), 22);
}

#[tokio::test(start_paused = true)]
async fn an_empty_partition_serves_at_once() {
    let notes = leading(&FakeLog::empty());
    assert_eq!(write(&notes, &["a"]).now_or_never(), Some(Ok(())));
}

#[tokio::test(start_paused = true)]
async fn a_partition_led_elsewhere_has_no_coordinator_here() {
    let notes = leading(&FakeLog::empty());
    assert_eq!(notes.decide_in(1, |_, _| Ok(())).await, Err(ErrorCode::NotCoordinator));
    notes.resign(0);
    assert_eq!(read(&notes).await, Err(ErrorCode::NotCoordinator));
}

#[tokio::test(start_paused = true)]
async fn a_load_sees_the_records_and_markers_that_were_seen_live() {
    let log = FakeLog::empty();
    let notes = leading(&log);
    write(&notes, &["a", "b"]).await.unwrap();
    let (producer, epoch) = (ProducerId(7), ProducerEpoch(1));
    let transactional = notes.decide("key", |_, effects| {
        effects.in_transaction(producer, epoch);
        effects.write(Note("c".into()));
        Ok(())
    });
    transactional.await.unwrap();
    let marker = Marker { outcome: TxnOutcome::Commit, coordinator_epoch: 0 };
    notes.write_marker(0, producer, epoch, marker, &|| Ok(())).await.unwrap();
    for _ in 0..20 {
        write(&notes, &["d"]).await.unwrap();
    }
    let live = read(&notes).await.unwrap();
    assert_eq!(live[..5], ["a@0", "b@1", "c@2 by 7", "Commit by 7", "d@4"]);
    assert_eq!(read_once_loaded(&leading(&log.successor())).await, Ok(live));
}

#[tokio::test(start_paused = true)]
async fn a_loading_shard_refuses_requests_and_keeps_notices() {
    let log = FakeLog::empty();
    write(&leading(&log), &["a"]).await.unwrap();
    log.hold_reads(true);
    let notes = leading(&log);
    notes.notify_all(|_, effects| effects.write(Note("notice".into())));
    advance(SECOND).await;
    assert_eq!(read(&notes).await, Err(ErrorCode::CoordinatorLoadInProgress));
    log.hold_reads(false);
    assert_eq!(read_once_loaded(&notes).await.unwrap(), ["a@0", "notice@1"]);
}

#[tokio::test(start_paused = true)]
async fn a_load_skips_unknown_records_but_not_malformed_ones() {
    let log = FakeLog::empty();
    append_key(&log, b"\0\x09later");
    append_key(&log, b"\0\0\0\x01a");
    assert_eq!(read_once_loaded(&leading(&log)).await.unwrap(), ["a@1"]);
    append_key(&log, b"\0\0\0\x09a");
    assert_eq!(read_once_loaded(&leading(&log)).await, Err(ErrorCode::CoordinatorNotAvailable));
}

#[tokio::test(start_paused = true)]
async fn neither_writes_nor_reads_are_answered_before_commit() {
    let log = FakeLog::empty();
    let notes = leading(&log);
    log.hold_commits(true);
    let (mut writing, mut reading) = (pin!(write(&notes, &["a"])), pin!(read(&notes)));
    assert_eq!(writing.as_mut().now_or_never(), None);
    assert_eq!(reading.as_mut().now_or_never(), None);
    log.hold_commits(false);
    assert_eq!((writing.await, reading.await), (Ok(()), Ok(vec!["a@0".into()])));
}

#[tokio::test(start_paused = true)]
async fn a_commit_times_out_and_its_record_stays() {
    let log = FakeLog::empty();
    let notes = leading(&log);
    log.hold_commits(true);
    let start = Instant::now();
    assert_eq!(write(&notes, &["a"]).await, Err(ErrorCode::CoordinatorNotAvailable));
    assert_eq!(start.elapsed(), COMMIT_TIMEOUT);
    log.hold_commits(false);
    assert_eq!(read(&notes).await.unwrap(), ["a@0"]);
}

#[tokio::test(start_paused = true)]
async fn a_commit_fails_with_its_leader_epoch() {
    let log = FakeLog::empty();
    let notes = leading(&log);
    log.hold_commits(true);
    let (written, ()) = tokio::join!(biased; write(&notes, &["a"]), async { log.end_epoch() });
    assert_eq!(written, Err(ErrorCode::NotCoordinator));
}

#[tokio::test(start_paused = true)]
async fn refused_records_are_not_applied_and_the_error_is_a_coordinators() {
    let log = FakeLog::empty();
    let notes = leading(&log);
    for (refusal, error) in [
        (ErrorCode::NotEnoughReplicas, ErrorCode::CoordinatorNotAvailable),
        (ErrorCode::KafkaStorageError, ErrorCode::NotCoordinator),
        (ErrorCode::MessageTooLarge, ErrorCode::UnknownServerError),
        (ErrorCode::InvalidProducerEpoch, ErrorCode::InvalidProducerEpoch),
    ] {
        log.refuse_appends(Some(refusal));
        assert_eq!(write(&notes, &["a"]).await, Err(error));
    }
    let state = notes.decide("key", |notes, _| Ok((notes.seen.len(), notes.refused)));
    assert_eq!(state.await, Ok((0, 4)));
}

#[tokio::test(start_paused = true)]
async fn records_too_many_for_a_batch_are_written_only_if_they_may_be_split() {
    let log = FakeLog::empty();
    let notes = leading(&log);
    let text = "x".repeat(200);
    assert_eq!(write(&notes, &[&*text; 1000]).await, Err(ErrorCode::UnknownServerError));
    assert_eq!(write(&notes, &[&"x".repeat(40_000)]).await, Err(ErrorCode::UnknownServerError));
    assert_eq!(log.end_offset(), Offset(0));
    let split = notes.decide("key", |_, effects| {
        effects.allow_split();
        (0..1000).for_each(|_| effects.write(Note(text.clone())));
        Ok(())
    });
    assert_eq!(split.await, Ok(()));
    let expected: Vec<_> = (0..1000).map(|offset| format!("{text}@{offset}")).collect();
    assert_eq!((read(&notes).await, log.batches().len()), (Ok(expected), 4));
}

#[tokio::test(start_paused = true)]
async fn a_timer_earlier_than_all_others_fires_on_time() {
    let notes = leading(&FakeLog::empty());
    notes.notify_all(|_, effects| effects.schedule("late", Duration::MAX));
    advance(SECOND).await;
    let start = Instant::now();
    assert_eq!(wait_for_timer(&notes, "early", SECOND).await, Ok("early"));
    assert_eq!(start.elapsed(), SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_timer_whose_records_are_refused_fails_its_replies_and_fires_again() {
    let log = FakeLog::empty();
    let notes = leading(&log);
    log.refuse_appends(Some(ErrorCode::NotEnoughReplicas));
    assert_eq!(wait_for_timer(&notes, "a", SECOND).await, Err(ErrorCode::CoordinatorNotAvailable));
    log.refuse_appends(None);
    assert_eq!(wait_for_timer(&notes, "b", 60 * SECOND).await, Ok("a"));
}

#[tokio::test(start_paused = true)]
async fn parked_requests_fail_when_their_shard_is_resigned_or_replaced() {
    let log = FakeLog::empty();
    let notes = leading(&log);
    let replace = async { notes.lead(0, log.successor()) };
    let (parked, ()) = tokio::join!(biased; wait_for_timer(&notes, "a", SECOND), replace);
    assert_eq!(parked, Err(ErrorCode::NotCoordinator));
    let resign = async { notes.resign(0) };
    let (parked, ()) = tokio::join!(biased; wait_for_timer(&notes, "a", SECOND), resign);
    assert_eq!(parked, Err(ErrorCode::NotCoordinator));
}
