//! Picks the matching messages out of fetched batches.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use klamm_client::Fetched;
use klamm_protocol::Offset;
use klamm_protocol::records::Record;

use super::events::{Event, Header, Message};
use super::matches::{MAX_HELD, Match};
use crate::search::{Candidate, Filter};
use crate::wire::{Decimal, Shown};

/// One turn at the thread that all scans share.
const TURN: Duration = Duration::from_millis(250);
/// Of a message with more headers, only these are searched and shown.
const MAX_HEADERS: usize = 10_000;
/// What is shown of a message's headers together, unless a single one may have more.
const HEADER_BYTES: usize = 1 << 20;

pub(super) struct Matcher {
    pub(super) filter: Filter,
    /// How much is shown of each key, value and header.
    pub(super) max_bytes: usize,
}

pub(super) struct Searched {
    pub(super) matches: VecDeque<Match>,
    /// The first offset that was not looked at.
    pub(super) next: Offset,
    /// The bytes of the messages that were looked at, after decompression.
    pub(super) bytes: u64,
}

impl Matcher {
    /// Stops after `limit` matches, when it holds too much, or when its turn is over. It blocks.
    pub(super) fn search(
        &self,
        fetched: &Fetched,
        partition: i32,
        offsets: Range<Offset>,
        limit: usize,
    ) -> klamm_client::Result<Searched> {
        let (mut matches, mut bytes, mut held, began) = (VecDeque::new(), 0, 0, Instant::now());
        let next = fetched.visit(|_, record| {
            if record.offset >= offsets.end {
                return ControlFlow::Break(());
            }
            if let Some(found) = self.examine(partition, record, &mut bytes) {
                held += found.line.len();
                matches.push_back(found);
            }
            let is_over = matches.len() >= limit || held >= MAX_HELD || began.elapsed() >= TURN;
            if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(Searched { matches, next: next.min(offsets.end), bytes })
    }

    fn examine(&self, partition: i32, record: Record<'_>, bytes: &mut u64) -> Option<Match> {
        let Record { offset, timestamp, key, value, headers } = record;
        let headers: Vec<_> = headers.take(MAX_HEADERS).map(|it| (it.key, it.value)).collect();
        let parts =
            headers.iter().flat_map(|(key, value)| [Some(*key), *value]).chain([key, value]);
        *bytes += parts.flatten().map(|part| part.len() as u64).sum::<u64>();
        let candidate = Candidate {
            partition,
            offset: offset.0,
            timestamp: timestamp.0,
            key,
            value,
            headers: &headers,
        };
        let line = self
            .filter
            .matches(&candidate)
            .then(|| Event::Message(self.show(&candidate)).line())?;
        Some(Match { partition, offset, time: timestamp, line })
    }

    fn show<'a>(&self, message: &Candidate<'a>) -> Message<'a> {
        let shown = |bytes: Option<&'a [u8]>| bytes.map(|bytes| Shown::new(bytes, self.max_bytes));
        let mut room = HEADER_BYTES.max(self.max_bytes);
        let mut allow = |part: &[u8]| {
            let allowed = part.len().min(self.max_bytes).min(room);
            room -= allowed;
            allowed
        };
        let headers = message.headers.iter().map(|&(key, value)| Header {
            key: String::from_utf8_lossy(&key[..allow(key)]),
            value: value.map(|value| Shown::new(value, allow(value))),
        });
        Message {
            partition: message.partition,
            offset: Decimal(Offset(message.offset)),
            time: message.timestamp,
            key: shown(message.key),
            value: shown(message.value),
            headers: headers.collect(),
        }
    }
}
