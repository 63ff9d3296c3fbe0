//! Reads a connection's requests, and reserves memory for a large one before it is read.

use std::convert::Infallible;
use std::io;

use tokio::time::Instant;

use super::frame_buffer::{FrameBuffer, LOOKAHEAD};
use super::memory::{LARGEST_UNCOUNTED, Memory, Reservation};
use super::transport::Transport;
use super::{Closed, slow_clients};

/// What a client has sent and the broker has not yet started to serve.
pub(super) struct Inbound<'a> {
    pub(super) frames: FrameBuffer<'a>,
    memory: &'a Memory,
    /// For the first frame in the buffer, if that is large.
    reservation: Option<Reservation<'a>>,
}

impl<'a> Inbound<'a> {
    pub(super) fn new(frames: FrameBuffer<'a>, memory: &'a Memory) -> Self {
        Self { frames, memory, reservation: None }
    }

    /// The memory that was reserved for the frame that was just taken.
    pub(super) fn take_reservation(&mut self) -> Option<Reservation<'a>> {
        self.reservation.take()
    }

    /// Whether another read would take little memory.
    pub(super) fn may_read_ahead(&self) -> bool {
        self.frames.len() < LOOKAHEAD && self.large_frame_length().is_none()
    }

    pub(super) fn discard(&mut self) {
        self.frames.clear();
        self.reservation = None;
    }

    /// Frees the unused part of the buffer while the connection waits. It never completes.
    pub(super) async fn free_spare_memory(&mut self) -> Infallible {
        self.frames.release_if_empty();
        self.frames.shrink_after_delay().await
    }

    /// Waits for more bytes, and returns how many came: none when the client has hung up.
    pub(super) async fn fill(&mut self, transport: &impl Transport) -> Result<usize, Closed> {
        if self.reservation.is_none()
            && let Some(length) = self.large_frame_length()
        {
            self.reserve(length, transport).await?;
        }
        loop {
            self.readable(transport).await?;
            match self.frames.try_receive(transport) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.frames.release_if_empty();
                }
                received => return Ok(received?),
            }
        }
    }

    async fn reserve(&mut self, length: usize, transport: &impl Transport) -> Result<(), Closed> {
        let (memory, waiting_since) = (self.memory, Instant::now());
        self.reservation = tokio::select! {
            biased;
            reservation = memory.for_frame(length) => Some(reservation),
            never = self.free_spare_memory() => match never {},
        };
        if slow_clients::was_silent_while_waiting(waiting_since, transport) {
            return Err(Closed::HeldMemory);
        }
        Ok(())
    }

    async fn readable(&mut self, transport: &impl Transport) -> Result<(), Closed> {
        let Self { frames, reservation, .. } = self;
        let received = frames.len();
        let stalled = async {
            match reservation {
                Some(reservation) => slow_clients::frame_stalled(reservation, received).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            ready = transport.readable() => Ok(ready?),
            () = stalled => Err(Closed::HeldMemory),
            never = frames.shrink_after_delay() => match never {},
        }
    }

    /// The length of the first frame, if it needs a reservation.
    fn large_frame_length(&self) -> Option<usize> {
        self.frames.first_frame_length().filter(|length| *length > LARGEST_UNCOUNTED)
    }
}
