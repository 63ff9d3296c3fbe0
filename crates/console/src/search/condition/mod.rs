//! A condition in the style of SQL's `WHERE`, over a message's JSON fields.

mod compile;
mod evaluate;
mod syntax;

use std::cmp::Ordering;

use regex::Regex;
use serde_json::Value;

use super::{Candidate, InvalidCondition};

pub(super) enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// Holds where the function accepts the order of the field and the literal.
    Compare(Field, fn(Ordering) -> bool, Value),
    Like(Field, Regex),
    IsNull(Field),
}

#[derive(Clone)]
pub(super) enum Field {
    Partition,
    Offset,
    Time,
    Header(String),
    /// With no steps this is the whole key as text, and otherwise a part of its JSON.
    Key(Vec<Step>),
    Value(Vec<Step>),
}

#[derive(Clone)]
pub(super) enum Step {
    Member(String),
    Index(usize),
}

impl Condition {
    pub(super) fn parse(text: &str) -> Result<Self, InvalidCondition> {
        compile::condition(&syntax::parse(text)?)
    }

    pub(super) fn holds_for(&self, message: &Candidate<'_>) -> bool {
        evaluate::Message::new(message).truth(self) == Some(true)
    }
}
