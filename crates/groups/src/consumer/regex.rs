//! Subscriptions by regular expression.
//!
//! A regex is matched off the shard's lock, during the heartbeat of a member that uses it, so that
//! it finds only topics that the member may see.

use klamm_protocol::{ApiError, ErrorCode, Timestamp, TopicName};
use regex::bytes::{Regex, RegexBuilder};

use super::{Change, Heartbeat, step};
use crate::catalog::View;
use crate::group::Group;
use crate::names::Text;
use crate::shard::{Shard, Steps};

const MAX_REGEX_BYTES: usize = 32_000;
/// Matching takes time in proportion to this and to the length of the names.
const MAX_PROGRAM_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Matches {
    /// Sorted.
    pub(crate) topics: Box<[TopicName]>,
    /// Of the catalog that they are from.
    pub(crate) version: i64,
    pub(crate) at: Timestamp,
}

impl Matches {
    pub(crate) async fn find(
        regex: Text,
        view: View,
        may_see: impl Fn(&str) -> bool,
    ) -> Result<Self, ApiError> {
        let View { catalog, version } = view;
        let found = tokio::task::spawn_blocking(move || {
            let regex = compile(&regex)?;
            let mut names = catalog.topic_names();
            names.retain(|name| regex.is_match(name.as_bytes()));
            names.sort_unstable();
            Ok::<_, ApiError>(names)
        });
        let mut topics = found.await.map_err(|_| ErrorCode::CoordinatorNotAvailable)??;
        topics.retain(|name| may_see(name));
        Ok(Self { topics: topics.into(), version, at: Timestamp::NONE })
    }
}

impl Shard {
    /// The member's regex, if it is new, or topics or permissions may have changed since.
    pub(super) fn stale_regex(
        &self,
        beat: &Heartbeat,
        view: &View,
        now: Timestamp,
    ) -> Option<Text> {
        let group = match self.groups.get(beat.group_id()) {
            Some(Group::Consumer(group)) => Some(group),
            _ => None,
        };
        let regex = match &beat.request.subscribed_topic_regex {
            Some(regex) => regex.as_str(),
            None => &group?.members.get(&beat.request.member_id)?.profile.regex,
        };
        let checked = group.and_then(|group| group.regexes.get(regex)?.checked);
        let is_fresh = checked.is_some_and(|(version, at)| {
            version == view.version && now < at + self.settings.regex_refresh_interval
        });
        (!regex.is_empty() && !is_fresh).then(|| regex.into())
    }
}

pub(super) fn store(
    steps: &mut Steps,
    group_id: &str,
    regex: Text,
    matches: Matches,
) -> Result<(), ApiError> {
    let version = matches.version;
    step(steps, group_id, |group, effects| {
        if group.regexes.get(&regex).is_none_or(|known| known.topics != matches.topics) {
            let matches = Matches { at: effects.now(), ..matches };
            group.write(Change::Regex(Some(matches), regex.clone()), effects);
            group.call_for_assignment(group.current.topics_hash, effects);
        }
        Ok(())
    })?;
    step(steps, group_id, |group, effects| {
        if let Some(resolved) = group.regexes.get_mut(&regex) {
            resolved.checked = Some((version, effects.now()));
        }
        Ok(())
    })
}

/// The syntax is RE2's, and the whole name must match.
fn compile(regex: &str) -> Result<Regex, ApiError> {
    let invalid = |reason: &str| {
        let message = format!(
            "SubscribedTopicRegex `{regex:.1000}` is not a valid regular expression: {reason}."
        );
        ApiError::new(ErrorCode::InvalidRegularExpression, message)
    };
    if regex.len() > MAX_REGEX_BYTES {
        return Err(invalid(&format!("it has more than {MAX_REGEX_BYTES} bytes")));
    }
    // Topic names are ASCII, and Unicode classes would fill the program for nothing.
    let build = |pattern: &str| {
        let built = RegexBuilder::new(pattern).unicode(false).size_limit(MAX_PROGRAM_BYTES).build();
        built.map_err(|error| {
            let error = error.to_string();
            let reason = error.lines().last().unwrap_or_default();
            invalid(reason.trim_start_matches("error: ").trim_end_matches('.'))
        })
    };
    let pattern = unquote(regex);
    // Alone first, or `a)|(b` would pass.
    build(&pattern)?;
    build(&format!("^(?:{pattern})$"))
}

/// Escapes what stands between `\Q` and `\E`, as Java's `Pattern.quote` writes it.
fn unquote(mut rest: &str) -> String {
    let mut pattern = String::new();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        pattern.push_str(plain);
        let mut after = escaped.chars();
        let letter = after.next();
        rest = after.as_str();
        if letter == Some('Q') {
            let (quoted, tail) = rest.split_once("\\E").unwrap_or((rest, ""));
            pattern.push_str(&regex::escape(quoted));
            rest = tail;
        } else {
            pattern.push('\\');
            pattern.extend(letter);
        }
    }
    pattern + rest
}
