//! A condition in the style of SQL's `WHERE`, over a message's JSON fields.

mod compile;
mod evaluate;
mod syntax;
mod tree;

pub(super) use self::tree::Condition;
use super::{Candidate, InvalidCondition};

impl Condition {
    pub(super) fn parse(text: &str) -> Result<Self, InvalidCondition> {
        compile::condition(&syntax::parse(text)?)
    }

    pub(super) fn holds_for(&self, message: &Candidate<'_>) -> bool {
        evaluate::Message::new(message).truth(self) == Some(true)
    }
}
