//! The forms of a key: plain, for one listener or mechanism, and as a variable spells it.

pub(crate) const LISTENER_PREFIX: &str = "listener.name.";
pub(crate) const HTTP_PREFIX: &str = "klamm.http.";

/// A key as it comes out of a variable, which has one separator and one case for everything.
pub(crate) fn as_variable(key: &str) -> String {
    key.to_lowercase().replace(['_', '-'], ".")
}

/// The same text for every spelling of one key. A variable cannot spell the name of a listener or
/// a mechanism as a file does, so case and separators do not count in a listener's key.
pub fn identity(key: &str) -> String {
    let folded = as_variable(key);
    let is_scoped = [LISTENER_PREFIX, HTTP_PREFIX].iter().any(|prefix| folded.starts_with(prefix));
    if is_scoped { folded } else { key.into() }
}

/// The names that a key may stand for: itself, and if it is a listener's, each of its endings.
pub(crate) fn plain_forms(key: &str) -> impl Iterator<Item = &str> {
    let scoped = key.strip_prefix(LISTENER_PREFIX).unwrap_or_default();
    let endings = scoped.match_indices('.').map(move |(dot, _)| &scoped[dot + 1..]);
    let of_http = key.strip_prefix(HTTP_PREFIX).filter(|name| name.starts_with("ssl."));
    std::iter::once(key).chain(endings).chain(of_http)
}
