//! One client's connection, served by one task.
//!
//! A request starts when the one before it has an [`Answer`]. Replies are written whenever the task
//! would otherwise wait, so requests that arrive together are answered in one write.

use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::protocol::Request;
use klamm_protocol::messages::ProduceRequest;
use tokio::time::Instant;

use super::buffer_pool::BufferPool;
use super::client::Client;
use super::closed::Closed;
use super::frame_buffer::FrameBuffer;
use super::inbound::Inbound;
use super::outbound::{Answer, Outbound};
use super::slow_clients;
use super::transport::Transport;
use crate::api::{ProducePipeline, dispatch};
use crate::services::Services;

/// A request of this size needs no memory reservation, so it may be held while the next is served.
const SMALL_FRAME: usize = 4096;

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
        inbound: Inbound::new(FrameBuffer::new(pool, max_frame), &services.memory),
        produces: ProducePipeline::default(),
        outbound: Outbound::default(),
        last_active: &last_active,
    };
    tokio::select! {
        biased;
        closed = connection.run() => closed,
        () = idle(services, &last_active) => Closed::Idle,
    }
}

/// Completes when nothing has been received for `connections.max.idle.ms`. A read only notes the
/// time, which is cheaper than resetting a timer.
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
    produces: ProducePipeline,
    outbound: Outbound,
    last_active: &'a parking_lot::Mutex<Instant>,
}

impl<T: Transport> Connection<'_, T> {
    async fn run(&mut self) -> Closed {
        loop {
            if let Err(closed) = self.serve_one().await {
                self.inbound.discard();
                let _ = self.outbound.push(self.produces.finish().await);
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
            let is_logged_in = sasl.login.lock().is_complete();
            let max_frame = if is_logged_in { usual } else { sasl.max_frame.min(usual) };
            self.inbound.frames.set_max_frame(max_frame);
        }
        let frame = self.next_frame().await?;
        let has_produce_next = frame.len() <= SMALL_FRAME
            && self.inbound.frames.first_api_key() == Some(ProduceRequest::KEY);
        self.produces.expect_produce_next(has_produce_next);
        let answer = self.answer(frame).await;
        self.outbound.push(answer)?;
        if self.outbound.is_full() {
            self.make_room().await?;
        }
        if let Some(end) = self.client.take_mute() {
            self.wait_out_throttle(end).await?;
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
            () = slow_clients::reply_unread(&self.services.memory, size) => Err(Closed::HeldMemory),
            never = self.inbound.free_spare_memory() => match never {},
        }
    }

    async fn wait_out_throttle(&mut self, end: Instant) -> Result<(), Closed> {
        tokio::select! {
            biased;
            closed = self.outbound.run(self.transport) => Err(closed),
            () = tokio::time::sleep_until(end) => Ok(()),
            never = self.inbound.free_spare_memory() => match never {},
        }
    }

    async fn next_frame(&mut self) -> Result<Bytes, Closed> {
        loop {
            if let Some(frame) = self.inbound.frames.take_frame()? {
                // The frame may have been read ahead, while the request before it waited.
                *self.last_active.lock() = Instant::now();
                return Ok(frame);
            }
            self.inbound.frames.release_if_empty();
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

    /// Serves one request. Meanwhile it sends earlier replies, and reads a little ahead to see
    /// whether the client sends more or hangs up.
    async fn answer(&mut self, frame: Bytes) -> Answer {
        let Self { services, client, transport, inbound, produces, outbound, .. } = self;
        let reservation = inbound.take_reservation();
        let overdue = async {
            match &reservation {
                Some(reservation) => slow_clients::request_overdue(reservation).await,
                None => std::future::pending().await,
            }
        };
        let watch_for_more = async {
            inbound.frames.release_if_empty();
            loop {
                if !inbound.frames.is_empty() {
                    client.sent_more.notify_waiters();
                }
                // An error is dropped here, since the next read returns it again.
                if !inbound.may_read_ahead() || !matches!(inbound.fill(*transport).await, Ok(1..)) {
                    break;
                }
            }
            client.sent_more.notify_waiters();
            client.hung_up.notify_waiters();
            inbound.free_spare_memory().await
        };
        tokio::select! {
            biased;
            answer = dispatch(services, client, produces, frame) => answer,
            closed = outbound.run(*transport) => Answer::Close(closed),
            never = watch_for_more => match never {},
            () = overdue => Answer::Close(Closed::HeldMemory),
        }
    }
}
