//! The names that clients choose. Each is a copy, because a decoded string pins its whole frame.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use fastrand::Rng;
use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(Arc<str>);

        impl $name {
            pub(crate) fn to_wire(&self) -> StrBytes {
                StrBytes::from_string(self.0.to_string())
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

name! {
    /// A client's `group.id`.
    GroupId
}
name! {
    /// Names one run of a client, for as long as it stays in its group.
    MemberId
}
name! {
    /// A static member's `group.instance.id`, which outlives its member ids.
    InstanceId
}
name! {
    /// Any other string that is kept: a protocol's type or name, a client's id or host.
    Text
}

/// For a member id.
pub(crate) fn new_uuid(rng: &mut Rng) -> Uuid {
    uuid::Builder::from_random_bytes(rng.u128(..).to_be_bytes()).into_uuid()
}
