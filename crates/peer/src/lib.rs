//! The calling end of a connection to a broker, for other brokers and for clients, and the one
//! [`Pool`] through which a broker reaches the others.
//!
//! - Responses are matched to requests in order, and a connection that errs is never used again.
//! - Signatures and key derivation run off the reactor.

mod peer;
mod pool;
mod secured;

pub use peer::{Network, Peer, PeerError, Stream, Tcp};
pub use pool::Pool;
pub use secured::SecuredNetwork;
