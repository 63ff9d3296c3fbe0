//! Why a search is refused, in words for the user.

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct InvalidCondition(pub(super) String);
