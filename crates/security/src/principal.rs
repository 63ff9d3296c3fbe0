//! The identity of a client.

use std::fmt;
use std::sync::Arc;

/// A user. As text it is `User:name`, as in ACLs and `super.users`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Principal(Option<Arc<str>>);

impl Principal {
    /// A client that gave neither a certificate nor SASL credentials.
    pub const ANONYMOUS: Self = Self(None);
    const ANONYMOUS_NAME: &str = "ANONYMOUS";

    pub fn user(name: &str) -> Self {
        Self((name != Self::ANONYMOUS_NAME).then(|| name.into()))
    }

    /// The name, without `User:`.
    pub fn name(&self) -> &str {
        self.0.as_deref().unwrap_or(Self::ANONYMOUS_NAME)
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "User:{}", self.name())
    }
}
