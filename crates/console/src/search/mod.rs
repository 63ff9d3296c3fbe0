//! Which messages a search matches.

mod candidate;
mod condition;
mod error;
#[cfg(test)]
mod tests;

use regex::bytes::{Regex, RegexBuilder};

pub(crate) use self::candidate::Candidate;
use self::condition::Condition;
pub(crate) use self::error::InvalidCondition;

/// In characters. It bounds the work that a term costs for each message.
const MAX_TERM_LENGTH: usize = 1000;

/// What the user typed. An empty term asks for nothing.
#[derive(Default)]
pub(crate) struct Terms<'a> {
    pub key: Option<&'a str>,
    /// `name`, or `name=text`.
    pub header: Option<&'a str>,
    pub text: Option<&'a str>,
    pub condition: Option<&'a str>,
}

pub(crate) struct Filter {
    key: Option<TextTerm>,
    header: Option<HeaderTerm>,
    text: Option<TextTerm>,
    condition: Option<Condition>,
}

impl Filter {
    pub(crate) fn new(terms: Terms<'_>) -> Result<Self, InvalidCondition> {
        let condition = terms.condition.filter(|text| !text.trim().is_empty());
        Ok(Self {
            key: given("key", terms.key)?.map(TextTerm::new),
            header: given("header", terms.header)?.map(HeaderTerm::new),
            text: given("text", terms.text)?.map(TextTerm::new),
            condition: given("condition", condition)?.map(Condition::parse).transpose()?,
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        let Self { key, header, text, condition } = self;
        key.is_none() && header.is_none() && text.is_none() && condition.is_none()
    }

    /// The cheap terms go first, so that JSON is parsed only for what passes them.
    pub(crate) fn matches(&self, message: &Candidate<'_>) -> bool {
        self.key.as_ref().is_none_or(|key| key.is_in(message.key))
            && self.header.as_ref().is_none_or(|header| header.matches(message))
            && self.text.as_ref().is_none_or(|text| text.is_anywhere_in(message))
            && self.condition.as_ref().is_none_or(|condition| condition.holds_for(message))
    }
}

fn given<'a>(name: &str, term: Option<&'a str>) -> Result<Option<&'a str>, InvalidCondition> {
    match term {
        Some(term) if term.chars().count() > MAX_TERM_LENGTH => Err(InvalidCondition(format!(
            "The {name} to search for is longer than {MAX_TERM_LENGTH} characters."
        ))),
        _ => Ok(term.filter(|term| !term.is_empty())),
    }
}

/// Text to find in either letter case, also among bytes that are not text.
struct TextTerm(Regex);

impl TextTerm {
    fn new(text: &str) -> Self {
        let literal = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
        Self(literal.expect("escaped text of a bounded length is a valid pattern"))
    }

    fn is_in(&self, bytes: Option<&[u8]>) -> bool {
        bytes.is_some_and(|bytes| self.0.is_match(bytes))
    }

    fn is_anywhere_in(&self, message: &Candidate<'_>) -> bool {
        self.is_in(message.value)
            || self.is_in(message.key)
            || message.headers.iter().any(|(_, value)| self.is_in(*value))
    }
}

struct HeaderTerm {
    name: String,
    value: Option<TextTerm>,
}

impl HeaderTerm {
    fn new(term: &str) -> Self {
        let (name, value) = term.split_once('=').unwrap_or((term, ""));
        let value = Some(value.trim()).filter(|value| !value.is_empty());
        Self { name: name.trim().to_owned(), value: value.map(TextTerm::new) }
    }

    fn matches(&self, message: &Candidate<'_>) -> bool {
        message.headers.iter().any(|(name, value)| {
            name.eq_ignore_ascii_case(self.name.as_bytes())
                && self.value.as_ref().is_none_or(|term| term.is_in(*value))
        })
    }
}
