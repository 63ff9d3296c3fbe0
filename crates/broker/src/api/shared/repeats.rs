//! Requests that name the same thing twice, which Kafka refuses with one entry in the reply.

use std::collections::BTreeSet;

use klamm_protocol::{ApiError, ErrorCode};

/// Removes every item whose key occurs more than once, and returns those keys.
pub(crate) fn remove_repeated<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K) -> BTreeSet<K> {
    let mut seen = BTreeSet::new();
    let repeated: BTreeSet<_> = items.iter().filter_map(|item| seen.replace(key(item))).collect();
    items.retain(|item| !repeated.contains(&key(item)));
    repeated
}

pub(crate) fn repeated_topic_name() -> ApiError {
    ApiError::new(ErrorCode::InvalidRequest, "Duplicate topic name.")
}
