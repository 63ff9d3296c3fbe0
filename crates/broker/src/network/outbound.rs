//! Writes a connection's replies, in the order of their requests and several at a time.

use std::collections::VecDeque;
use std::io;
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use klamm_log::FileRange;
use klamm_protocol::FrameError;
use klamm_protocol::frame::Hole;

use super::closed::Closed;
use super::transport::{More, Transport};

/// With this many replies or bytes unsent, a connection takes no further request.
const MAX_REPLIES: usize = 64;
const MAX_BYTES: usize = 64 * 1024;

/// An encoded response. Fetched records are not in `frame`: each [`Hole`] is the position at which
/// a range of a log file is sent.
pub(crate) struct Reply {
    pub(crate) frame: Vec<u8>,
    pub(crate) records: Vec<(Hole, FileRange)>,
}

/// The outcome of a request. Once a request has one, the connection's next request may start.
pub(crate) enum Answer {
    Now(Reply),
    /// A produce that has appended, and waits for its records to be replicated.
    Later(BoxFuture<'static, Result<Reply, FrameError>>),
    /// A produce with `acks=0`, or one whose reply is part of the [`Answer::Several`] of a later one.
    NoneOfItsOwn,
    /// For produces that were appended together.
    Several(Vec<Answer>),
    /// The connection ends, once the replies before this one are sent.
    Close(Closed),
    /// The connection ends after this answer.
    Last(Box<(Answer, Closed)>),
}

impl Answer {
    pub(crate) fn closes(&self) -> bool {
        match self {
            Self::Close(_) | Self::Last(_) => true,
            Self::Several(answers) => answers.iter().any(Self::closes),
            Self::Now(_) | Self::Later(_) | Self::NoneOfItsOwn => false,
        }
    }
}

impl From<Result<Reply, FrameError>> for Answer {
    fn from(reply: Result<Reply, FrameError>) -> Self {
        reply.map_or_else(|error| Self::Close(error.into()), Self::Now)
    }
}

impl FromIterator<Answer> for Answer {
    fn from_iter<T: IntoIterator<Item = Answer>>(answers: T) -> Self {
        <[Self; 1]>::try_from(Vec::from_iter(answers)).map_or_else(Self::Several, |[only]| only)
    }
}

/// A reply that cannot be sent yet, because it or an earlier one waits for replication.
enum Queued {
    Ready(Reply),
    Pending(BoxFuture<'static, Result<Reply, FrameError>>),
}

/// The replies that a client has not been sent yet.
#[derive(Default)]
pub(super) struct Outbound {
    waiting: VecDeque<Queued>,
    /// The frames that are ready, end to end, and how much of them is sent.
    bytes: Vec<u8>,
    bytes_sent: usize,
    /// The records to send between those bytes, and how much of the first is sent.
    records: VecDeque<(Hole, FileRange)>,
    records_sent: usize,
}

impl Outbound {
    pub(super) fn push(&mut self, answer: Answer) -> Result<(), Closed> {
        match answer {
            Answer::Now(reply) if self.waiting.is_empty() => self.append(reply),
            Answer::Now(reply) => self.waiting.push_back(Queued::Ready(reply)),
            Answer::Later(reply) => self.waiting.push_back(Queued::Pending(reply)),
            Answer::NoneOfItsOwn => {}
            Answer::Several(all) => return all.into_iter().try_for_each(|it| self.push(it)),
            Answer::Close(closed) => return Err(closed),
            Answer::Last(last) => return self.push(last.0).and(Err(last.1)),
        }
        Ok(())
    }

    /// Sends replies as they become ready. It returns only to fail, and is cancel-safe.
    pub(super) async fn run(&mut self, transport: &impl Transport) -> Closed {
        match self.drain(transport).await {
            Ok(()) => std::future::pending().await,
            Err(closed) => closed,
        }
    }

    /// Sends until another request may start. So a client that reads slowly is served slowly.
    pub(super) async fn make_room(&mut self, transport: &impl Transport) -> Result<(), Closed> {
        while self.is_full() {
            self.step(transport).await?;
        }
        Ok(())
    }

    /// Sends everything.
    pub(super) async fn drain(&mut self, transport: &impl Transport) -> Result<(), Closed> {
        while !(self.bytes.is_empty() && self.waiting.is_empty()) {
            self.step(transport).await?;
        }
        Ok(())
    }

    /// The bytes that are held in memory.
    pub(super) fn size(&self) -> usize {
        let newest = match self.waiting.back() {
            Some(Queued::Ready(reply)) => reply.frame.len(),
            _ => 0,
        };
        self.bytes.len() + newest
    }

    pub(super) fn is_full(&self) -> bool {
        let holds_a_large_reply = matches!(
            self.waiting.back(),
            Some(Queued::Ready(reply)) if reply.frame.len() >= MAX_BYTES || !reply.records.is_empty()
        );
        holds_a_large_reply
            || self.waiting.len() >= MAX_REPLIES
            || self.bytes.len() >= MAX_BYTES
            || !self.records.is_empty()
    }

    async fn step(&mut self, transport: &impl Transport) -> Result<(), Closed> {
        std::future::poll_fn(|task| self.poll_ready(task)).await?;
        Ok(self.write(transport).await?)
    }

    /// Takes in the replies that have become ready, and completes once there is something to send.
    fn poll_ready(&mut self, task: &mut std::task::Context<'_>) -> Poll<Result<(), FrameError>> {
        while let Some(queued) = self.waiting.pop_front() {
            match queued {
                Queued::Ready(reply) => self.append(reply),
                Queued::Pending(mut reply) => match reply.poll_unpin(task)? {
                    Poll::Ready(reply) => self.append(reply),
                    Poll::Pending => {
                        self.waiting.push_front(Queued::Pending(reply));
                        break;
                    }
                },
            }
        }
        if self.bytes.is_empty() { Poll::Pending } else { Poll::Ready(Ok(())) }
    }

    fn append(&mut self, reply: Reply) {
        let start = self.bytes.len();
        let records = reply.records.into_iter();
        self.records.extend(records.map(|(Hole(at), range)| (Hole(start + at), range)));
        if start == 0 {
            self.bytes = reply.frame;
        } else {
            self.bytes.extend_from_slice(&reply.frame);
        }
    }

    /// Makes one write: up to the next hole, or from the file that fills it.
    async fn write(&mut self, transport: &impl Transport) -> io::Result<()> {
        match self.records.front() {
            Some((Hole(at), range)) if *at == self.bytes_sent => {
                let sent = transport.send_file(range, self.records_sent).await?;
                if sent == 0 || !range.is_intact() {
                    return Err(io::Error::other("the log was truncated under a fetch"));
                }
                self.records_sent += sent;
                if self.records_sent == range.len() {
                    self.records.pop_front();
                    self.records_sent = 0;
                }
            }
            Some((Hole(at), _)) => {
                let bytes = &self.bytes[self.bytes_sent..*at];
                self.bytes_sent += transport.send(bytes, More::Follows).await?;
            }
            None => {
                let bytes = &self.bytes[self.bytes_sent..];
                self.bytes_sent += transport.send(bytes, More::Nothing).await?;
            }
        }
        if self.bytes_sent == self.bytes.len() && self.records.is_empty() {
            self.bytes = Vec::new();
            self.bytes_sent = 0;
        }
        Ok(())
    }
}
