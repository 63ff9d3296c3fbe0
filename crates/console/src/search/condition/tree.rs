//! A condition that is ready to be evaluated.

use std::cmp::Ordering;

use regex::Regex;
use serde_json::Value;

pub(in crate::search) enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// Holds where the function accepts the order of the field and the literal.
    Compare(Field, fn(Ordering) -> bool, Value),
    Like(Field, Regex),
    IsNull(Field),
}

#[derive(Clone)]
pub(in crate::search) enum Field {
    Partition,
    Offset,
    Time,
    Header(String),
    /// With no steps this is the whole key as text, and otherwise a part of its JSON.
    Key(Vec<PathStep>),
    Value(Vec<PathStep>),
}

#[derive(Clone)]
pub(in crate::search) enum PathStep {
    Member(String),
    Index(usize),
}
