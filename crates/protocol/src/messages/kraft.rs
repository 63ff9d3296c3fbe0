//! The records of KRaft's log, `__cluster_metadata`, as Kafka 3.3 to 4.4 write them.
//!
//! Tagged fields that nothing here reads are left out, such as the directories in a change.

use super::declare::*;
use super::field::put_varint;

/// The first of the three varints that open a value. Its type and its version follow.
const FRAME_VERSION: usize = 1;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnreadableRecord {
    #[error("it is malformed: {0}")]
    Malformed(#[from] Malformed),
    #[error("its frame has version {0}, which Kafka 3.3 to 4.4 do not write")]
    Frame(usize),
    #[error("it has type {kind} and version {version}, which Kafka 3.3 to 4.4 do not write")]
    Unknown { kind: usize, version: usize },
}

macro_rules! records {
    ($($kind:literal => $variant:ident($name:ident) up to $max:literal;)* unread $unread:pat) => {
        /// The value of a record that is not a control record.
        #[derive(Clone, Debug, PartialEq)]
        pub enum MetadataRecord {
            $($variant($name),)*
        }

        impl MetadataRecord {
            /// Gives `None` for a record that only says which of Kafka's processes run.
            pub fn read(mut value: &[u8]) -> Result<Option<Self>, UnreadableRecord> {
                let input = &mut value;
                let frame = get_varint(input)?;
                if frame != FRAME_VERSION {
                    return Err(UnreadableRecord::Frame(frame));
                }
                let (kind, version) = (get_varint(input)?, get_varint(input)?);
                let layout = Layout { version: version as i16, is_flexible: true };
                match (kind, version) {
                    $(($kind, 0..=$max) => Ok(Some(Self::$variant(Field::get(input, layout)?))),)*
                    ($unread, _) => Ok(None),
                    _ => Err(UnreadableRecord::Unknown { kind, version }),
                }
            }

            /// In the latest version of its type.
            pub fn write(&self) -> Result<Vec<u8>, TooLong> {
                let mut out = Vec::new();
                match self {
                    $(Self::$variant(record) => {
                        for number in [FRAME_VERSION, $kind, $max] {
                            put_varint(&mut out, number);
                        }
                        record.put(&mut out, Layout { version: $max, is_flexible: true })?;
                    })*
                }
                Ok(out)
            }
        }
    };
}

records! {
    2 => Topic(TopicRecord) up to 0;
    3 => Partition(PartitionRecord) up to 2;
    4 => Config(ConfigRecord) up to 0;
    5 => PartitionChange(PartitionChangeRecord) up to 2;
    9 => RemoveTopic(RemoveTopicRecord) up to 0;
    10 => DelegationToken(DelegationTokenRecord) up to 0;
    11 => UserScramCredential(UserScramCredentialRecord) up to 0;
    12 => FeatureLevel(FeatureLevelRecord) up to 0;
    14 => ClientQuota(ClientQuotaRecord) up to 0;
    15 => ProducerIds(ProducerIdsRecord) up to 0;
    18 => AccessControlEntry(AccessControlEntryRecord) up to 0;
    19 => RemoveAccessControlEntry(RemoveAccessControlEntryRecord) up to 0;
    21 => ZkMigrationState(ZkMigrationStateRecord) up to 0;
    22 => RemoveUserScramCredential(RemoveUserScramCredentialRecord) up to 0;
    23 => BeginTransaction(BeginTransactionRecord) up to 0;
    24 => EndTransaction(EndTransactionRecord) up to 0;
    25 => AbortTransaction(AbortTransactionRecord) up to 0;
    26 => RemoveDelegationToken(RemoveDelegationTokenRecord) up to 0;
    28 => ClearElr(ClearElrRecord) up to 0;
    // The registrations of brokers and controllers, their fencing, and NoOpRecord.
    unread 0 | 1 | 7 | 8 | 17 | 20 | 27 | 29
}

stored! {
    VotersRecord [0], flexible from 0;
}

structures! {
    struct TopicRecord {
        name: StrBytes,
        topic_id: Uuid,
    }
    struct RemoveTopicRecord {
        topic_id: Uuid,
    }
    struct PartitionRecord {
        partition_id: i32 = -1,
        topic_id: Uuid,
        replicas: Vec<i32>,
        isr: Vec<i32>,
        removing_replicas: Vec<i32>,
        adding_replicas: Vec<i32>,
        leader: i32 = -1,
        leader_epoch: i32 = -1,
        partition_epoch: i32 = -1,
        directories: Vec<Uuid> [1..],
        eligible_leader_replicas: Option<Vec<i32>> [2.., tag 1] = None,
    }
    /// A field that has its default is unchanged.
    struct PartitionChangeRecord {
        partition_id: i32 = -1,
        topic_id: Uuid,
        isr: Option<Vec<i32>> [0.., tag 0] = None,
        leader: i32 [0.., tag 1] = -2,
        replicas: Option<Vec<i32>> [0.., tag 2] = None,
        removing_replicas: Option<Vec<i32>> [0.., tag 3] = None,
        adding_replicas: Option<Vec<i32>> [0.., tag 4] = None,
        eligible_leader_replicas: Option<Vec<i32>> [2.., tag 6] = None,
    }
    struct ClearElrRecord {
        /// Empty for every topic.
        topic_name: StrBytes,
    }

    struct ConfigRecord {
        resource_type: i8,
        resource_name: StrBytes,
        name: StrBytes,
        /// Null removes the setting.
        value: Option<StrBytes>,
    }
    struct ClientQuotaRecord {
        entity: Vec<QuotaEntityPart>,
        key: StrBytes,
        value: f64,
        remove: bool,
    }
    struct QuotaEntityPart {
        entity_type: StrBytes,
        /// Null is the default entity.
        entity_name: Option<StrBytes>,
    }

    struct AccessControlEntryRecord {
        id: Uuid,
        resource_type: i8,
        resource_name: StrBytes,
        pattern_type: i8,
        principal: StrBytes,
        host: StrBytes,
        operation: i8,
        permission_type: i8,
    }
    struct RemoveAccessControlEntryRecord {
        id: Uuid,
    }
    struct UserScramCredentialRecord {
        name: StrBytes,
        mechanism: i8,
        salt: Bytes,
        stored_key: Bytes,
        server_key: Bytes,
        iterations: i32,
    }
    struct RemoveUserScramCredentialRecord {
        name: StrBytes,
        mechanism: i8,
    }
    struct DelegationTokenRecord {
        owner: StrBytes,
        requester: StrBytes,
        renewers: Vec<StrBytes>,
        issue_timestamp: i64,
        max_timestamp: i64,
        expiration_timestamp: i64,
        token_id: StrBytes,
    }
    struct RemoveDelegationTokenRecord {
        token_id: StrBytes,
    }

    struct FeatureLevelRecord {
        name: StrBytes,
        feature_level: i16,
    }
    struct ProducerIdsRecord {
        broker_id: i32,
        broker_epoch: i64 = -1,
        next_producer_id: i64,
    }
    struct ZkMigrationStateRecord {
        zk_migration_state: i8,
    }

    /// The records up to the next end or abort apply together or not at all (KIP-868).
    struct BeginTransactionRecord {
        name: Option<StrBytes> [0.., tag 0] = None,
    }
    struct EndTransactionRecord {}
    struct AbortTransactionRecord {
        reason: Option<StrBytes> [0.., tag 0] = None,
    }

    /// The value of the control record that names the voters of a dynamic quorum (KIP-853).
    struct VotersRecord {
        voters: Vec<Voter>,
    }
    struct Voter {
        voter_id: i32,
        voter_directory_id: Uuid,
        endpoints: Vec<VoterEndpoint>,
        kraft_version_feature: KRaftVersionFeature,
    }
    struct VoterEndpoint {
        name: StrBytes,
        host: StrBytes,
        port: u16,
    }
    struct KRaftVersionFeature {
        min_supported_version: i16,
        max_supported_version: i16,
    }
}
