//! Produce: appends one batch to each of several partitions.
//!
//! Small requests that arrive together are checked one by one, and appended together. The next
//! request starts as soon as they are, so that several can wait for replication at once. With
//! `acks=0` there is no reply, and a failure closes the connection.

mod pipeline;
mod reply;

pub(crate) use pipeline::ProducePipeline;
