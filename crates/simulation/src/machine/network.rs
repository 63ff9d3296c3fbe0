//! Connections that behave as TCP's do: bytes come late or never, but never out of order.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use async_trait::async_trait;
use bytes::{Buf, Bytes};
use klamm_config::Endpoint;
use klamm_peer::{Network, Stream};
use klamm_protocol::BrokerId;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::Host;
use super::chance::{latency, millis, one_in};
use super::process::wake_after;
use super::time::now;

thread_local! {
    static WIRES: RefCell<NetworkState> = RefCell::default();
}

/// From one host to another.
type Link = (Host, Host);

#[derive(Default)]
struct NetworkState {
    /// The two directions of a connection are at `2n` and `2n + 1`.
    pipes: Vec<Pipe>,
    /// The pipes that have something in flight.
    busy: BTreeSet<usize>,
    listeners: BTreeMap<Host, mpsc::UnboundedSender<Box<dyn Stream>>>,
    cut_until: BTreeMap<Link, Duration>,
    congested_until: BTreeMap<Link, Duration>,
}

struct Pipe {
    link: Link,
    /// Each packet with the time that it is due. An empty one ends the stream.
    in_flight: VecDeque<(Duration, Bytes)>,
    arrived: VecDeque<Bytes>,
    is_closed: bool,
    reader: Option<Waker>,
}

impl NetworkState {
    fn is_cut(&self, link: Link) -> bool {
        self.cut_until.get(&link).is_some_and(|until| now() < *until)
    }

    fn send(&mut self, index: usize, packet: Bytes) {
        let pipe = &mut self.pipes[index];
        if pipe.is_closed {
            return;
        }
        pipe.is_closed = packet.is_empty();
        let mut due = now() + latency(1..=3);
        if let Some(&until) = self.congested_until.get(&pipe.link).filter(|until| due < **until)
            && one_in(3)
        {
            due = until.min(due + millis(0..=2000));
        }
        pipe.in_flight.push_back((due, packet));
        self.busy.insert(index);
    }

    /// Says whether the pipe still has something in flight.
    fn deliver(&mut self, index: usize) -> bool {
        let is_due = |(due, _): &mut (Duration, Bytes)| *due <= now();
        if self.pipes[index].in_flight.front_mut().is_some_and(is_due)
            && !self.is_cut(self.pipes[index].link)
        {
            let Pipe { in_flight, arrived, reader, .. } = &mut self.pipes[index];
            arrived.extend(std::iter::from_fn(|| Some(in_flight.pop_front_if(is_due)?.1)));
            reader.take().into_iter().for_each(Waker::wake);
        }
        !self.pipes[index].in_flight.is_empty()
    }

    fn open(&mut self, (from, to): Link) -> (Socket, Socket) {
        for link in [(from, to), (to, from)] {
            let (in_flight, arrived) = <_>::default();
            self.pipes.push(Pipe { link, in_flight, arrived, is_closed: false, reader: None });
        }
        (Socket(self.pipes.len() - 2), Socket(self.pipes.len() - 1))
    }
}

/// Hands over the packets that are due.
pub(crate) fn deliver() {
    WIRES.with_borrow_mut(|wires| {
        let mut busy = std::mem::take(&mut wires.busy);
        busy.retain(|index| wires.deliver(*index));
        wires.busy = busy;
    });
}

/// Holds back everything in one direction.
pub(crate) fn cut(link: Link, until: Duration) {
    WIRES.with_borrow_mut(|wires| {
        let end = wires.cut_until.entry(link).or_default();
        *end = until.max(*end);
    });
}

/// Delays some packets by seconds, so that one connection overtakes another.
pub(crate) fn congest(link: Link, until: Duration) {
    WIRES.with_borrow_mut(|wires| wires.congested_until.insert(link, until));
}

/// Breaks every connection of `host`, and loses what is in flight on them.
pub(crate) fn reset(host: Host) {
    WIRES.with_borrow_mut(|wires| {
        for index in 0..wires.pipes.len() {
            let pipe = &mut wires.pipes[index];
            let is_live = !pipe.is_closed || !pipe.in_flight.is_empty();
            if is_live && (pipe.link.0 == host || pipe.link.1 == host) {
                (pipe.in_flight, pipe.is_closed) = <_>::default();
                wires.send(index, Bytes::new());
            }
        }
    });
}

/// Connections to `host` are refused again once the receiver is dropped.
pub(crate) fn listen(host: Host) -> mpsc::UnboundedReceiver<Box<dyn Stream>> {
    let (sender, connections) = mpsc::unbounded_channel();
    let earlier = WIRES.with_borrow_mut(|wires| wires.listeners.insert(host, sender));
    drop(earlier);
    connections
}

pub(crate) async fn connect(from: Host, broker: BrokerId) -> io::Result<Box<dyn Stream>> {
    let to = Host::Broker(broker);
    sleep(wake_after(latency(1..=3))).await;
    while WIRES.with_borrow(|wires| wires.is_cut((from, to)) || wires.is_cut((to, from))) {
        sleep(millis(50..=200)).await;
    }
    let listener = WIRES.with_borrow(|wires| wires.listeners.get(&to).cloned());
    let listener = listener.filter(|it| !it.is_closed()).ok_or(io::ErrorKind::ConnectionRefused)?;
    let (near, far) = WIRES.with_borrow_mut(|wires| wires.open((from, to)));
    listener.send(Box::new(far)).map_err(|_| io::ErrorKind::ConnectionRefused)?;
    Ok(Box::new(near))
}

/// A broker's port is its id.
#[async_trait]
impl Network for Host {
    async fn connect(&self, endpoint: &Endpoint) -> io::Result<Box<dyn Stream>> {
        connect(*self, BrokerId(endpoint.port.into())).await
    }
}

/// One end of a connection, by the pipe that it writes to.
struct Socket(usize);

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        WIRES.with_borrow_mut(|wires| {
            let pipe = &mut wires.pipes[self.0 ^ 1];
            let Some(packet) = pipe.arrived.front_mut() else {
                pipe.reader = Some(task.waker().clone());
                return Poll::Pending;
            };
            let count = packet.len().min(buffer.remaining());
            buffer.put_slice(&packet[..count]);
            packet.advance(count);
            pipe.arrived.pop_front_if(|rest| count > 0 && rest.is_empty());
            Poll::Ready(Ok(()))
        })
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if !bytes.is_empty() {
            WIRES.with_borrow_mut(|wires| wires.send(self.0, Bytes::copy_from_slice(bytes)));
        }
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        WIRES.with_borrow_mut(|wires| wires.send(self.0, Bytes::new()));
    }
}
