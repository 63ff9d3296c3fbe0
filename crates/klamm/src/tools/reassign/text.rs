//! Turns of phrase that the actions share.

use klamm_client::Each;
use klamm_protocol::TopicPartition;

/// A failure that Kafka's tool prints as it is, without `Error:` before it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Refusal(pub(super) String);

/// The ending of a noun for this many.
pub(super) fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

/// A line for each partition that failed.
pub(super) fn failures(results: Each<TopicPartition, ()>) -> Vec<String> {
    let failed = results.into_iter().filter_map(|(name, result)| Some((name, result.err()?)));
    failed.map(|(name, error)| format!("{name}: {error}")).collect()
}
