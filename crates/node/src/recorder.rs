//! Writes the audit log and the event log: each entry at once to this process's log, and soon
//! after to the cluster's history.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use klamm_config::{AUDIT_LOG, EVENT_LOG};
use klamm_metadata::Cluster;
use klamm_metadata::history::{Actor, Entry, Series};
use klamm_protocol::{BrokerId, Clock};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

/// The pause between writes to the store, in which entries gather.
const WRITE_PAUSE: Duration = Duration::from_millis(250);
/// For each series, while the store is away. The oldest are then only in the process's log.
const MAX_UNWRITTEN: usize = 20_000;
const ENTRIES_PER_WRITE: usize = 250;

/// Of the entries that may be counted, so many of a series are listed in each period.
const PERIOD: Duration = Duration::from_secs(10);
const LISTED_IN_PERIOD: usize = 50;

const MAX_TEXT: usize = 4000;
const MAX_NAME: usize = 300;

/// Clones share their entries.
#[derive(Clone)]
pub struct Recorder(Arc<Shared>);

struct Shared {
    id: BrokerId,
    clock: Arc<dyn Clock>,
    state: Mutex<State>,
    has_work: Notify,
    /// Held during a write, so that no entry is written twice.
    writing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    next_number: u64,
    unwritten: BTreeMap<Series, VecDeque<Entry>>,
    /// When each limited series' period ends, and how many entries it has had.
    periods: BTreeMap<Series, (Instant, usize)>,
}

impl Recorder {
    pub fn new(id: BrokerId, clock: Arc<dyn Clock>) -> Self {
        let (state, has_work, writing) = Default::default();
        Self(Arc::new(Shared { id, clock, state, has_work, writing }))
    }

    /// For what a client can cause at any rate. `entry` is called unless there are too many to list.
    pub fn record_or_count(&self, series: Series, entry: impl FnOnce() -> Entry) {
        let mut state = self.0.state.lock();
        let (_, count) =
            state.periods.entry(series).or_insert_with(|| (Instant::now() + PERIOD, 0));
        *count += 1;
        if *count <= LISTED_IN_PERIOD {
            drop(state);
            self.record(series, entry());
        }
    }

    pub fn record(&self, series: Series, mut entry: Entry) {
        keep_to_a_line(&mut entry);
        log(series, &entry);
        (entry.time, entry.broker) = (self.0.clock.now().0, self.0.id.0);
        let mut state = self.0.state.lock();
        entry.number = state.next_number;
        state.next_number += 1;
        let unwritten = state.unwritten.entry(series).or_default();
        if unwritten.len() == MAX_UNWRITTEN {
            unwritten.pop_front();
        }
        unwritten.push_back(entry);
        self.0.has_work.notify_one();
    }

    /// Keeps the history up to date.
    pub async fn run(self, cluster: Cluster) {
        loop {
            let has_work = self.0.has_work.notified();
            let next_end = self.0.state.lock().periods.values().map(|(end, _)| *end).min();
            match next_end {
                Some(end) => drop(timeout_at(end, has_work).await),
                None => has_work.await,
            }
            self.end_periods();
            self.flush(&cluster).await;
            sleep(WRITE_PAUSE).await;
        }
    }

    fn end_periods(&self) {
        let now = Instant::now();
        let ended =
            Vec::from_iter(self.0.state.lock().periods.extract_if(.., |_, (end, _)| *end <= now));
        for (series, (_, count)) in
            ended.into_iter().filter(|(_, (_, count))| *count > LISTED_IN_PERIOD)
        {
            let (more, kind) = (count - LISTED_IN_PERIOD, series.name());
            let text = format!("{more} more {kind} within {PERIOD:?} are too many to list");
            self.record(series, Entry::new(text));
        }
    }

    /// Writes what was recorded before this call. It waits for a store that is away.
    pub async fn flush(&self, cluster: &Cluster) {
        let _writing = self.0.writing.lock().await;
        let end = self.0.state.lock().next_number;
        for series in Series::ALL {
            loop {
                let next: Vec<Entry> = {
                    let state = self.0.state.lock();
                    let unwritten = state.unwritten.get(&series).into_iter().flatten();
                    unwritten
                        .take_while(|it| it.number < end)
                        .take(ENTRIES_PER_WRITE)
                        .cloned()
                        .collect()
                };
                if next.is_empty() {
                    break;
                }
                let count = cluster.append_history(series, &next).await.unwrap_or_else(|error| {
                    tracing::warn!(
                        "{} entries are missing from the cluster's history: {error}",
                        next.len()
                    );
                    next.len()
                });
                let mut state = self.0.state.lock();
                let unwritten = state.unwritten.entry(series).or_default();
                let done = unwritten.partition_point(|it| it.number <= next[count - 1].number);
                unwritten.drain(..done);
            }
        }
    }
}

/// Bounds each text, and escapes what could end a line or steer a terminal.
fn keep_to_a_line(entry: &mut Entry) {
    let clean = |text: &mut String, limit: usize| {
        let is_special =
            |letter: char| letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}');
        let mut cleaned = String::new();
        for letter in text.chars() {
            if cleaned.len() >= limit {
                cleaned.push('…');
                break;
            } else if is_special(letter) {
                cleaned.extend(letter.escape_debug());
            } else {
                cleaned.push(letter);
            }
        }
        *text = cleaned;
    };
    clean(&mut entry.text, MAX_TEXT);
    let of_actor = entry.actor.iter_mut().flat_map(|it| [&mut it.principal, &mut it.client_id]);
    of_actor
        .chain(&mut entry.topics)
        .chain(&mut entry.group)
        .for_each(|name| clean(name, MAX_NAME));
}

fn log(series: Series, Entry { text, actor, outcome, topics, .. }: &Entry) {
    match actor {
        Some(Actor { principal, client_id, address }) => {
            tracing::info!(target: AUDIT_LOG, principal, client_id, address, outcome, "Audit: {text}");
        }
        None if series.is_audit() => tracing::info!(target: AUDIT_LOG, "Audit: {text}"),
        None if topics.is_empty() => tracing::info!(target: EVENT_LOG, "{text}"),
        None => tracing::info!(target: EVENT_LOG, topics = topics.join(","), "{text}"),
    }
}
