//! The calling end of a connection to a broker, for other brokers and for clients.
//!
//! - Responses are matched to requests in order, and a connection that errs is never used again.
//! - Signatures and key derivation run off the reactor.

mod peer;
mod secured;

pub use peer::{Network, Peer, PeerError, Stream, Tcp};
pub use secured::SecuredNetwork;
