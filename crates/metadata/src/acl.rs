//! Kafka's words for access control, as they are stored and sent.

use std::sync::Arc;

use crate::znode_name::is_znode_name;

/// Declares an enum whose variants have Kafka's codes, and whose names are those in its znodes.
macro_rules! coded {
    ($(#[$meta:meta])* $name:ident { $($variant:ident = $code:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            $($variant = $code,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn from_wire(code: i8) -> Option<Self> {
                Self::ALL.iter().copied().find(|it| *it as i8 == code)
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($variant),)*
                }
            }
        }
    };
}

coded!(ResourceType {
    Topic = 2,
    Group = 3,
    Cluster = 4,
    TransactionalId = 5,
    DelegationToken = 6,
    User = 7,
});

coded!(PatternType {
    Literal = 3,
    Prefixed = 4,
});

coded!(Operation {
    All = 2,
    Read = 3,
    Write = 4,
    Create = 5,
    Delete = 6,
    Alter = 7,
    Describe = 8,
    ClusterAction = 9,
    DescribeConfigs = 10,
    AlterConfigs = 11,
    IdempotentWrite = 12,
    CreateTokens = 13,
    DescribeTokens = 14,
});

coded!(Permission {
    Deny = 2,
    Allow = 3,
});

/// As a host or a literal name it stands for all of them.
pub const WILDCARD: &str = "*";

/// The resources to which some ACLs apply. Each pattern has a znode.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    pub resource_type: ResourceType,
    pub pattern_type: PatternType,
    pub name: Arc<str>,
}

/// One ACL of a pattern.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// With its type, as in `User:alice`.
    pub principal: String,
    pub host: String,
    pub operation: Operation,
    pub permission: Permission,
}

impl Pattern {
    /// Whether ZooKeeper accepts the name for a znode. Kafka stores it unescaped.
    pub fn is_storable(&self) -> bool {
        is_znode_name(&self.name)
    }
}
