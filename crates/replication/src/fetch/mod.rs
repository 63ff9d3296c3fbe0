//! Serves Fetch, to consumers and to followers.

mod cache;
mod convert;
mod read;
pub(crate) mod records;
pub(crate) mod request;
pub(crate) mod service;
mod session;
