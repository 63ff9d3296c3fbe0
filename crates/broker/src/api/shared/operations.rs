//! The `authorized_operations` fields. With no authorizer, everyone may do everything.

/// Kafka's ACL operations, by their codes.
#[derive(Clone, Copy)]
enum Operation {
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
}

#[derive(Clone, Copy)]
pub(crate) enum Resource {
    Cluster,
    Group,
    Topic,
}

impl Resource {
    /// The field's value: a bit for each allowed operation, if the client asked for them.
    pub(crate) fn authorized_operations(self, requested: bool) -> i32 {
        use Operation::*;
        let operations: &[Operation] = match self {
            Self::Cluster => &[
                Create,
                Alter,
                Describe,
                ClusterAction,
                DescribeConfigs,
                AlterConfigs,
                IdempotentWrite,
            ],
            Self::Group => &[Read, Delete, Describe, DescribeConfigs, AlterConfigs],
            Self::Topic => {
                &[Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs]
            }
        };
        let bits = operations.iter().fold(0, |bits, operation| bits | 1 << *operation as u8);
        if requested { bits } else { i32::MIN }
    }
}
