//! Sockets: accepting connections, reading requests from them and writing replies.

mod census;
mod connection;
mod inbound;
mod listener;
mod memory;
mod outbound;
mod secured;
mod tls;
mod transport;

pub(crate) use connection::{Client, Closed, Presence};
pub(crate) use listener::Ports;
pub use listener::bind_endpoint;
pub(crate) use memory::{Memory, Share};
pub(crate) use outbound::{Answer, Reply};
pub(crate) use secured::Sasl;
#[cfg(feature = "testing")]
pub(crate) use {
    connection::serve,
    inbound::BufferPool,
    transport::{More, Transport},
};
