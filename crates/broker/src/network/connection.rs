//! One client's connection, served by one task.
//!
//! A request starts when the one before it has an [`Answer`]. Replies are written whenever the task
//! would otherwise wait, so requests that arrive together are answered in one write.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::protocol::Request;
use klamm_config::ListenerName;
use klamm_protocol::FrameError;
use klamm_security::Principal;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::inbound::{BufferPool, Inbound};
use super::outbound::{Answer, Outbound};
use super::secured::Sasl;
use super::transport::Transport;
use crate::services::Services;
use crate::{Visitor, api};

/// A request of this size needs no share of the memory, so it may be held while the next is served.
const SMALL_FRAME: usize = 4096;

/// The other end of a connection.
pub(crate) struct Client {
    pub(crate) address: SocketAddr,
    /// The listener that it connected to.
    pub(crate) listener: ListenerName,
    /// Notified when it sends more, or hangs up, while a request of its own is waiting.
    pub(crate) impatient: Notify,
    /// Notified when it hangs up then, or has sent too much for that to be seen.
    pub(crate) gone: Notify,
    pub(crate) presence: Presence,
    /// Its produces that wait to be appended with the next.
    pub(crate) checked: parking_lot::Mutex<Option<api::Checked>>,
    has_produce_next: AtomicBool,
    /// Until when it is not read from, for being over a quota.
    muted: parking_lot::Mutex<Option<Instant>>,
    principal: OnceLock<Principal>,
    pub(super) sasl: OnceLock<Arc<Sasl>>,
}

/// How a client's requests arrive: over its own connection, or as those of a [`Visitor`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Presence {
    Connected,
    Visiting,
    Observing,
}

impl Client {
    pub(crate) fn new(address: SocketAddr, listener: ListenerName) -> Self {
        Self {
            address,
            listener,
            impatient: Notify::new(),
            gone: Notify::new(),
            presence: Presence::Connected,
            checked: <_>::default(),
            has_produce_next: AtomicBool::new(false),
            muted: <_>::default(),
            principal: OnceLock::new(),
            sasl: OnceLock::new(),
        }
    }

    /// A visitor of the console, who has no connection and has logged in already.
    pub(crate) fn absent(visitor: &Visitor, listener: ListenerName) -> Self {
        let mut client = Self::new((visitor.address(), 0).into(), listener);
        client.presence = match visitor {
            Visitor::User { principal, .. } => {
                client.authenticate(principal.clone());
                Presence::Visiting
            }
            Visitor::Observer => Presence::Observing,
        };
        client
    }

    /// Whether the request in hand is small, and all of a produce has arrived behind it.
    pub(crate) fn has_produce_next(&self) -> bool {
        self.has_produce_next.load(Relaxed)
    }

    pub(crate) fn take_mute(&self) -> Option<Instant> {
        self.muted.lock().take()
    }

    pub(crate) fn mute_until(&self, end: Instant) {
        let mut muted = self.muted.lock();
        *muted = muted.max(Some(end));
    }

    /// Who the client has proved to be. It never changes once requests are served.
    pub(crate) fn principal(&self) -> &Principal {
        self.principal.get().unwrap_or(&Principal::ANONYMOUS)
    }

    /// Only the first call counts: a later login is as the same user.
    pub(crate) fn authenticate(&self, principal: Principal) {
        let _ = self.principal.set(principal);
    }

    pub(crate) fn is_authenticated(&self) -> bool {
        self.principal.get().is_some()
    }

    /// `None` on a listener without SASL.
    pub(crate) fn sasl(&self) -> Option<&Arc<Sasl>> {
        self.sasl.get()
    }
}

/// Why a connection ended.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Closed {
    #[error("the client hung up")]
    HungUp,
    #[error("it was idle for connections.max.idle.ms")]
    Idle,
    #[error("it is not authenticated: {0}")]
    Unauthenticated(String),
    #[error("it was too slow with memory that other clients were waiting for")]
    HeldMemory,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error("a produce with acks=0 failed, and there is no other way to tell the client")]
    UnacknowledgedProduceFailed,
}

/// Serves a connection until it ends.
pub(crate) async fn serve(
    services: &Arc<Services>,
    pool: &BufferPool,
    client: &Client,
    transport: &impl Transport,
) -> Closed {
    let max_frame = services.config().socket_request_max_bytes;
    let last_active = parking_lot::Mutex::new(Instant::now());
    let mut connection = Connection {
        services,
        client,
        transport,
        inbound: Inbound::new(pool, &services.memory, max_frame),
        outbound: Outbound::default(),
        last_active: &last_active,
    };
    tokio::select! {
        biased;
        closed = connection.run() => closed,
        () = idle(services, &last_active) => Closed::Idle,
    }
}

/// Completes when nothing has been received for too long. Activity moves no timer.
async fn idle(services: &Services, last_active: &parking_lot::Mutex<Instant>) {
    let Some(max_idle) = services.config().connections_max_idle else {
        return std::future::pending().await;
    };
    loop {
        let idle_for = last_active.lock().elapsed();
        if idle_for >= max_idle {
            return;
        }
        tokio::time::sleep(max_idle - idle_for).await;
    }
}

struct Connection<'a, T> {
    services: &'a Arc<Services>,
    client: &'a Client,
    transport: &'a T,
    inbound: Inbound<'a>,
    outbound: Outbound,
    last_active: &'a parking_lot::Mutex<Instant>,
}

impl<T: Transport> Connection<'_, T> {
    async fn run(&mut self) -> Closed {
        loop {
            if let Err(closed) = self.serve_one().await {
                self.inbound.discard();
                let _ = self.outbound.push(api::append_checked(self.services, self.client).await);
                // The requests before a bad one were good, and their replies are still owed.
                if !matches!(closed, Closed::Io(_) | Closed::HeldMemory) {
                    let _ = self.outbound.drain(self.transport).await;
                }
                return closed;
            }
        }
    }

    async fn serve_one(&mut self) -> Result<(), Closed> {
        if let Some(sasl) = self.client.sasl() {
            let usual = self.services.config().socket_request_max_bytes;
            let is_known = sasl.login.lock().is_complete();
            self.inbound.max_frame = if is_known { usual } else { sasl.max_frame.min(usual) };
        }
        let frame = self.next_frame().await?;
        let has_produce_next =
            frame.len() <= SMALL_FRAME && self.inbound.next_api() == Some(ProduceRequest::KEY);
        self.client.has_produce_next.store(has_produce_next, Relaxed);
        let answer = self.answer(frame).await;
        self.outbound.push(answer)?;
        if self.outbound.is_full() {
            self.make_room().await?;
        }
        if let Some(end) = self.client.take_mute() {
            self.stay_mute(end).await?;
        }
        // A client that always has a request ready takes turns with the others.
        tokio::task::consume_budget().await;
        Ok(())
    }

    async fn make_room(&mut self) -> Result<(), Closed> {
        let size = self.outbound.size();
        tokio::select! {
            biased;
            sent = self.outbound.make_room(self.transport) => sent,
            () = self.services.memory.hold_reply(size) => Err(Closed::HeldMemory),
            never = self.inbound.rest() => match never {},
        }
    }

    async fn stay_mute(&mut self, end: Instant) -> Result<(), Closed> {
        tokio::select! {
            biased;
            closed = self.outbound.run(self.transport) => Err(closed),
            () = tokio::time::sleep_until(end) => Ok(()),
            never = self.inbound.rest() => match never {},
        }
    }

    async fn next_frame(&mut self) -> Result<Bytes, Closed> {
        loop {
            if let Some(frame) = self.inbound.take_frame()? {
                // It may have been read while the request before it waited.
                *self.last_active.lock() = Instant::now();
                return Ok(frame);
            }
            self.inbound.release();
            let received = tokio::select! {
                biased;
                closed = self.outbound.run(self.transport) => return Err(closed),
                received = self.inbound.fill(self.transport) => received?,
            };
            if received == 0 {
                return Err(Closed::HungUp);
            }
            *self.last_active.lock() = Instant::now();
        }
    }

    async fn answer(&mut self, frame: Bytes) -> Answer {
        let Self { services, client, transport, inbound, outbound, .. } = self;
        let share = inbound.take_share();
        let overdue = async {
            match &share {
                Some(share) => share.overdue().await,
                None => std::future::pending().await,
            }
        };
        let watch_for_more = async {
            inbound.release();
            loop {
                if !inbound.is_empty() {
                    client.impatient.notify_waiters();
                }
                // A failure is met again by the next read.
                if !inbound.may_read_ahead() || !matches!(inbound.fill(*transport).await, Ok(1..)) {
                    break;
                }
            }
            client.impatient.notify_waiters();
            client.gone.notify_waiters();
            inbound.rest().await
        };
        tokio::select! {
            biased;
            answer = api::dispatch(services, client, frame) => answer,
            closed = outbound.run(*transport) => Answer::Close(closed),
            never = watch_for_more => match never {},
            () = overdue => Answer::Close(Closed::HeldMemory),
        }
    }
}
