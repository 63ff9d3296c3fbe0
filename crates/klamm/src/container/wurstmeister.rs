//! wurstmeister's image. Its commands are in `commands`, and its topics in `preset`.

use klamm_config::translation::Entry;

use super::ignored::IgnoredEntries;
use super::variables::is_line_in;

pub(super) const CONFIG_DIR: &str = "/opt/kafka/config";

/// The image rewrites these lines of its settings file at every start, so what they say is stale.
pub(super) fn drop_overwritten_lines(entries: &mut Vec<Entry>, ignored: &mut IgnoredEntries) {
    let is_overwritten = |entry: &mut Entry| {
        is_line_in(entry, CONFIG_DIR) && matches!(entry.name.as_str(), "log.dirs" | "broker.id")
    };
    for line in entries.extract_if(.., is_overwritten) {
        ignored.add_overwritten(line);
    }
}
