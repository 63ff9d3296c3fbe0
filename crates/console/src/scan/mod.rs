//! Browses, tails and searches a topic, as one streamed reply.
//!
//! A round reads a chunk of each partition and sends the first matches by time. A match that was
//! found and not sent counts as unread, so a scan that resumes neither skips nor repeats.

mod events;
mod matcher;
mod matches;
mod reader;
mod request;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, HeaderName};
use axum::response::IntoResponse;
use bytes::Bytes;
use klamm_client::{Isolation, OffsetSpec};
use klamm_protocol::TopicName;
use klamm_security::acl::{Operation, Resource};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use self::events::{Event, Progress, Reason};
use self::matches::{Direction, Matches};
use self::reader::{MAX_TIME, Reader};
use self::request::{Request, Start, Unread};
use crate::failure::Failure;
use crate::input::Body;
use crate::limits::CLIENT_TIMEOUT;
use crate::site::MAX_SCANS;
use crate::viewer::ReadViewer;
use crate::visit::Wait;
use crate::wire::Decimal;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
/// How often a live scan looks for new messages.
const LIVE_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) async fn scan(
    ReadViewer(viewer): ReadViewer,
    Body(request): Body<Request>,
) -> Result<impl IntoResponse, Failure> {
    let ((matcher, limit), topic) = (request.check()?, request.topic());
    viewer.require(Operation::Read, Resource::Topic(&topic))?;
    let permit = viewer.site.scans.clone().try_acquire_owned().map_err(|_| {
        let message = format!("{MAX_SCANS} scans are running. Try again when one has ended.");
        Failure::new(StatusCode::TOO_MANY_REQUESTS, "TOO_MANY_SCANS", message)
    })?;
    let client = viewer.client(Wait::Patiently);
    let (unread, is_live) = (request.unread(&client).await?, request.from == Start::Live);
    let total = unread.values().map(|range| range.end - range.start).sum();
    let progress =
        Mutex::new(Progress { scanned: 0, total: (!is_live).then_some(total), bytes: 0 });
    let direction =
        if request.from == Start::Newest { Direction::Backwards } else { Direction::Forwards };
    let (matcher, began) = (Arc::new(matcher), Instant::now());
    let reader = Reader { viewer, client, matcher, direction, progress, began };
    let (lines, mut sent) = mpsc::channel(1);
    tokio::spawn(async move {
        Scan { reader: &reader, lines: &lines, topic, unread, limit, is_live }.serve().await;
        drop(permit);
    });
    let body = futures_util::stream::poll_fn(move |task| {
        sent.poll_recv(task).map(|line| line.map(Ok::<_, Infallible>))
    });
    // The second asks a proxy not to hold lines back.
    let headers = [
        (CONTENT_TYPE, "application/x-ndjson"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    Ok((headers, axum::body::Body::from_stream(body)))
}

struct Scan<'a> {
    reader: &'a Reader,
    /// A send fails only once the client has gone, which [`Scan::serve`] sees for itself.
    lines: &'a mpsc::Sender<Bytes>,
    topic: TopicName,
    unread: Unread,
    /// How many matches are still wanted.
    limit: usize,
    is_live: bool,
}

impl Scan<'_> {
    async fn serve(mut self) {
        let Self { reader, lines, .. } = self;
        let report_progress = async {
            loop {
                let progress = *reader.progress.lock();
                let _ = lines.send(Event::Progress(progress).line()).await;
                sleep(PROGRESS_INTERVAL).await;
            }
        };
        let work = async {
            let last = tokio::select! {
                biased;
                never = report_progress => never,
                ended = self.run() => ended.unwrap_or_else(|error| Event::Error { error }),
            };
            let _ = lines.send(last.line()).await;
        };
        tokio::select! {
            () = work => {}
            () = lines.closed() => {}
            () = sleep(MAX_TIME + CLIENT_TIMEOUT) => {}
        }
    }

    async fn run(&mut self) -> Result<Event<'static>, Failure> {
        let reason = loop {
            let is_at_end = self.unread.values().all(|range| range.is_empty());
            if is_at_end && !self.is_live {
                break Reason::End;
            } else if self.limit == 0 {
                break Reason::Limit;
            } else if self.reader.is_over_budget() {
                break Reason::Budget;
            }
            self.reader.viewer.require(Operation::Read, Resource::Topic(&self.topic))?;
            if is_at_end { self.await_more().await? } else { self.round().await? }
        };
        let edges = self.unread.iter().map(|(key, range)| match self.reader.direction {
            Direction::Forwards => (key.partition, Decimal(range.start)),
            Direction::Backwards => (key.partition, Decimal(range.end)),
        });
        let resume = (reason != Reason::End).then(|| edges.collect());
        Ok(Event::Done { reason, progress: *self.reader.progress.lock(), resume })
    }

    async fn round(&mut self) -> Result<(), Failure> {
        let reader = self.reader;
        let mut first = Matches::new(reader.direction, self.limit);
        for (key, unread) in self.unread.iter_mut().filter(|(_, range)| !range.is_empty()) {
            first.merge(reader.read_chunk(key, unread, self.limit).await?.kept);
        }
        for (key, unread) in &mut self.unread {
            reader.rewind(unread, first.lost.get(&key.partition));
        }
        self.limit -= first.kept.len();
        for found in first.kept {
            let _ = self.lines.send(found.line).await;
        }
        Ok(())
    }

    /// A partition that is between leaders is passed over.
    async fn await_more(&mut self) -> Result<(), Failure> {
        sleep(LIVE_INTERVAL).await;
        let partitions = Vec::from_iter(self.unread.keys().cloned());
        let client = self.reader.client.with_patience(Duration::ZERO);
        let ends =
            client.offsets(&partitions, OffsetSpec::Latest, Isolation::ReadUncommitted).await;
        for (unread, end) in self.unread.values_mut().zip(ends.into_values()) {
            match end {
                Ok(end) => unread.end = unread.end.max(end),
                Err(error) if error.is_retriable() => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
