//! The names that clients choose. Each is a copy, because a decoded string pins its whole frame.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use kafka_protocol::protocol::StrBytes;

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
    /// Given out by the coordinator, for as long as one run of a client stays in its group.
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

/// Who a request says it is from. A client that only stores offsets has no member id, and
/// generation -1.
#[derive(Clone, Copy, Debug)]
pub struct Caller<'a> {
    pub group_id: &'a str,
    pub member_id: &'a str,
    pub instance_id: Option<&'a str>,
    pub generation: i32,
}
