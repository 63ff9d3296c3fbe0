//! Who a client is, and what it may do.
//!
//! - A setting that cannot be honoured stops start-up by name. None is ignored.
//! - No error, log line or `Debug` output holds a secret, and secrets are compared in constant time.

mod principal;

pub use principal::Principal;
