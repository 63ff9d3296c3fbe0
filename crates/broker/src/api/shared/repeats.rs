//! Requests that name the same thing twice. Some answer it once, and some refuse it once.

use std::collections::{BTreeSet, HashSet};
use std::hash::Hash;

use klamm_protocol::ApiError;

/// The items of a request's list, without repeats.
pub(crate) fn distinct<T: Eq + Hash>(items: &[T]) -> impl Iterator<Item = &T> {
    let mut seen = HashSet::new();
    items.iter().filter(move |&item| seen.insert(item))
}

/// Removes every item whose key occurs more than once, and returns those keys.
pub(crate) fn remove_repeated<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K) -> BTreeSet<K> {
    let mut seen = BTreeSet::new();
    let repeated: BTreeSet<_> = items.iter().filter_map(|item| seen.replace(key(item))).collect();
    items.retain(|item| !repeated.contains(&key(item)));
    repeated
}

pub(crate) fn repeated_topic_name() -> ApiError {
    ApiError::invalid_request("Duplicate topic name.")
}
