//! Sockets: accepting connections, reading requests from them and writing replies.
//!
//! | Step | Files |
//! |---|---|
//! | Bind and accept | `listeners`, `ports`, `acceptor` |
//! | Limit connections | `limits`, `host_names`, `counts` |
//! | Serve one connection | `connection` and its `client`, over a `transport`; `secured` and `tls` add TLS and SASL |
//! | Read requests | `inbound`, `frame_buffer`, `buffer_pool` |
//! | Write replies | `outbound` |
//! | Bound memory | `memory`, `slow_clients` |

mod acceptor;
mod buffer_pool;
mod client;
mod closed;
mod closed_log;
mod connection;
mod counts;
mod frame_buffer;
mod host_names;
mod inbound;
mod limits;
mod listeners;
mod memory;
mod outbound;
mod ports;
mod secured;
mod slow_clients;
mod tls;
mod transport;

pub(crate) use client::{Client, ClientKind, Sasl};
pub(crate) use closed::Closed;
pub(crate) use closed_log::ClosedLog;
pub(crate) use host_names::{check_new_host_names, resolve_host};
pub(crate) use limits::LimitsUpdater;
pub(crate) use listeners::Listeners;
pub(crate) use memory::{Memory, Reservation};
pub(crate) use outbound::{Answer, Reply};
pub use ports::bind_endpoint;
pub(crate) use ports::{Ports, check_bindable};
pub(crate) use slow_clients::request_overdue;
#[cfg(feature = "testing")]
pub(crate) use {
    buffer_pool::BufferPool,
    connection::serve,
    transport::{More, Transport},
};
