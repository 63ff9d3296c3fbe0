//! Subscriptions by regular expression.
//!
//! A regex is matched off the shard's lock, during the heartbeat of a member that uses it, so that
//! it finds only topics that the member may see.

use klamm_blocking::blocking;
use klamm_coordinator::{Alphabet, Pattern};
use klamm_protocol::{ApiError, ErrorCode, Timestamp};

use super::step::step;
use super::{Change, Heartbeat, Matches};
use crate::catalog::CatalogView;
use crate::group::Group;
use crate::names::Text;
use crate::shard::{Shard, Steps};

impl Matches {
    pub(crate) async fn find(
        regex: Text,
        view: CatalogView,
        may_see: impl Fn(&str) -> bool,
    ) -> Result<Self, ApiError> {
        let CatalogView { catalog, version } = view;
        let found = blocking(move || {
            let regex = compile(&regex)?;
            let mut names = catalog.topic_names();
            names.retain(|name| regex.matches(name));
            names.sort_unstable();
            Ok::<_, ApiError>(names)
        });
        let mut topics = found.await?;
        topics.retain(|name| may_see(name));
        Ok(Self { topics: topics.into(), version, at: Timestamp::NONE })
    }
}

impl Shard {
    /// The member's regex, if it is new, or topics or permissions may have changed since.
    pub(super) fn stale_regex(
        &self,
        beat: &Heartbeat,
        view: &CatalogView,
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
            group.write(Change::Regex(regex.clone(), Some(matches)), effects);
            group.require_new_assignment(group.current.topics_hash, effects);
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

fn compile(regex: &str) -> Result<Pattern, ApiError> {
    Pattern::compile(regex, Alphabet::Ascii).map_err(|reason| {
        let message = format!(
            "SubscribedTopicRegex `{regex:.1000}` is not a valid regular expression: {reason}."
        );
        ApiError::new(ErrorCode::InvalidRegularExpression, message)
    })
}
