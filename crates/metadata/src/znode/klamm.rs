//! The znodes under `/klamm`, for which Kafka has no place. Each states its format's version.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use klamm_protocol::{
    BrokerId, Incarnation, LeaderEpoch, Offset, PartitionId, SyncedRun, TopicId, TopicName,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::kafka::{to_brokers, to_numbers};
use super::{from_json, to_json};
use crate::{BrokerStatus, EligibilityBasis, LogEnd};

const VERSION: i32 = 1;

pub(crate) fn encode(body: impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: i32,
        #[serde(flatten)]
        body: T,
    }
    to_json(&Versioned { version: VERSION, body })
}

pub(crate) fn decode<T: DeserializeOwned>(data: &[u8]) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: i32,
    }
    match from_json(data)? {
        Versioned { version: VERSION } => from_json(data),
        Versioned { version } => {
            Err(format!("its version is {version}, and this Klamm reads {VERSION}"))
        }
    }
}

/// The highest level of each feature that one broker's release has, by name.
pub(crate) type SupportedLevels = BTreeMap<String, i16>;

/// `/klamm/incarnations/N-I`
pub(crate) struct IncarnationStatus {
    /// Earlier incarnations of which this one has every record.
    pub(crate) inherits: Vec<Incarnation>,
    pub(crate) synced: Option<SyncedRun>,
    pub(crate) status: BrokerStatus,
    pub(crate) features: SupportedLevels,
}

#[derive(Default, Serialize, Deserialize)]
struct IncarnationStatusJson {
    inherits: Vec<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    synced: Option<SyncedRunJson>,
    stopping: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    cordoned: bool,
    offline: PartitionsJson,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    incomplete: PartitionsJson,
    /// By topic id: partition, leader epoch, last epoch or -1, and end offset.
    log_ends: BTreeMap<String, Vec<(i32, i32, i32, i64)>>,
    /// By topic id, one for each of its log ends.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    high_watermarks: BTreeMap<String, Vec<i64>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    features: SupportedLevels,
}

#[derive(Serialize, Deserialize)]
struct SyncedRunJson {
    incarnation: i64,
    incomplete: PartitionsJson,
}

/// Partition numbers by topic id.
type PartitionsJson = BTreeMap<String, Vec<i32>>;

fn encode_partitions<'a>(partitions: impl IntoIterator<Item = &'a PartitionId>) -> PartitionsJson {
    let mut json = PartitionsJson::new();
    for (topic, partition) in partitions {
        json.entry(topic.to_string()).or_default().push(*partition);
    }
    json
}

fn decode_partitions(json: PartitionsJson) -> Result<Vec<PartitionId>, String> {
    let mut all = Vec::new();
    for (id, partitions) in json {
        let id = parse_topic_id(&id)?;
        all.extend(partitions.into_iter().map(|partition| (id, partition)));
    }
    Ok(all)
}

fn parse_topic_id(id: &str) -> Result<TopicId, String> {
    id.parse::<TopicId>().map_err(|error| error.to_string())
}

impl IncarnationStatus {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut json = IncarnationStatusJson {
            inherits: self.inherits.iter().map(|incarnation| incarnation.0).collect(),
            synced: self.synced.as_ref().map(|run| SyncedRunJson {
                incarnation: run.incarnation.0,
                incomplete: encode_partitions(&run.incomplete),
            }),
            stopping: self.status.stopping,
            cordoned: self.status.cordoned,
            offline: encode_partitions(&self.status.offline),
            incomplete: encode_partitions(&self.status.incomplete),
            features: self.features.clone(),
            ..IncarnationStatusJson::default()
        };
        for end in &self.status.log_ends {
            let last_epoch = LeaderEpoch::to_wire(end.last_epoch);
            let row = (end.partition, end.leader_epoch.0, last_epoch, end.end_offset.0);
            json.log_ends.entry(end.topic_id.to_string()).or_default().push(row);
            let high_watermarks = json.high_watermarks.entry(end.topic_id.to_string()).or_default();
            high_watermarks.push(end.high_watermark.0);
        }
        encode(json)
    }

    pub(crate) fn decode(data: &[u8]) -> Result<Self, String> {
        let json: IncarnationStatusJson = decode(data)?;
        let mut status = BrokerStatus {
            stopping: json.stopping,
            cordoned: json.cordoned,
            offline: decode_partitions(json.offline)?,
            incomplete: decode_partitions(json.incomplete)?,
            log_ends: Vec::new(),
        };
        let synced = match json.synced {
            Some(run) => Some(SyncedRun {
                incarnation: Incarnation(run.incarnation),
                incomplete: decode_partitions(run.incomplete)?.into_iter().collect(),
            }),
            None => None,
        };
        for (id, rows) in json.log_ends {
            let high_watermarks = json.high_watermarks.get(&id).map_or(&[][..], Vec::as_slice);
            if high_watermarks.len() != rows.len() {
                return Err(format!("each log end of {id} needs a high watermark"));
            }
            let topic_id = parse_topic_id(&id)?;
            for ((partition, epoch, last, end), &committed) in rows.into_iter().zip(high_watermarks)
            {
                status.log_ends.push(LogEnd {
                    topic_id,
                    partition,
                    leader_epoch: LeaderEpoch(epoch),
                    last_epoch: LeaderEpoch::from_wire(last),
                    end_offset: Offset(end),
                    high_watermark: Offset(committed),
                });
            }
        }
        let inherits = json.inherits.into_iter().map(Incarnation).collect();
        Ok(Self { inherits, synced, status, features: json.features })
    }
}

/// `/klamm/admitted/N`
#[derive(Clone)]
pub(crate) struct Admission {
    pub(crate) incarnation: Incarnation,
    /// This and the next are kept here so that they are known while the broker is down.
    pub(crate) rack: Option<String>,
    pub(crate) features: SupportedLevels,
    /// The broker was away at a takeover, so Kafka may have run on its directories since.
    pub(crate) predates_takeover: bool,
}

#[derive(Serialize, Deserialize)]
struct AdmissionJson {
    incarnation: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rack: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    features: SupportedLevels,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    predates_takeover: bool,
}

impl Admission {
    pub(crate) fn encode(&self) -> Vec<u8> {
        encode(AdmissionJson {
            incarnation: self.incarnation.0,
            rack: self.rack.clone(),
            features: self.features.clone(),
            predates_takeover: self.predates_takeover,
        })
    }

    pub(crate) fn decode(data: &[u8]) -> Result<Self, String> {
        let AdmissionJson { incarnation, rack, features, predates_takeover } = decode(data)?;
        Ok(Self { incarnation: Incarnation(incarnation), rack, features, predates_takeover })
    }
}

/// `/klamm/restored`, once a broker has chosen the epoch that every partition moves to.
#[derive(Serialize, Deserialize)]
pub(crate) struct Restored {
    pub(crate) leader_epoch: i32,
}

impl Restored {
    pub(crate) fn encode(&self) -> Vec<u8> {
        encode(self)
    }

    pub(crate) fn decode(data: &[u8]) -> Result<Self, String> {
        decode(data)
    }
}

/// `/klamm/kraft`
#[derive(Serialize, Deserialize)]
pub(crate) struct KraftImport {
    pub(crate) cluster_id: String,
    /// Once the tree is whole, the nodes whose copies of KRaft's log were compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) compared: Option<Vec<i32>>,
}

/// `/klamm/kraft/N`
#[derive(Serialize, Deserialize)]
pub(crate) struct KraftOffer {
    pub(crate) epoch: i32,
    pub(crate) end_offset: i64,
    pub(crate) voters: Vec<i32>,
    pub(crate) fenced: bool,
}

/// `/klamm/features`. A feature that it leaves out is off.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Features {
    pub(crate) levels: BTreeMap<String, i16>,
    /// The cluster was imported from Kafka 4, and keeps its defaults.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) from_kafka_4: bool,
    /// The cluster was imported from KRaft, so no Kafka can return to it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) from_kraft: bool,
    /// The text of Kafka's `/feature`, which the last takeover deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) kafka_feature_znode: Option<String>,
}

impl Features {
    pub(crate) fn encode(&self) -> Vec<u8> {
        encode(self)
    }

    pub(crate) fn decode(data: &[u8]) -> Result<Self, String> {
        decode(data)
    }
}

/// `/klamm/topics/ID` and `/klamm/deleted/ID`: the topic's znode that this id belongs to.
#[derive(PartialEq)]
pub(crate) struct TopicIdentity {
    pub(crate) name: TopicName,
    pub(crate) czxid: i64,
}

#[derive(Serialize, Deserialize)]
struct TopicIdentityJson {
    name: String,
    czxid: i64,
}

impl TopicIdentity {
    pub(crate) fn encode(&self) -> Vec<u8> {
        encode(TopicIdentityJson { name: self.name.to_string(), czxid: self.czxid })
    }

    pub(crate) fn decode(data: &[u8]) -> Result<Self, String> {
        decode(data)
            .map(|TopicIdentityJson { name, czxid }| Self { name: name.as_str().into(), czxid })
    }
}

/// `/klamm/topics/ID/internal`
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Internal {
    /// How many partitions the topic had when the controller first saw it.
    pub(crate) partitions: NonZeroUsize,
    /// The replicas that Klamm last chose for each partition. Any others are the operator's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replicas: Option<Vec<Vec<i32>>>,
    /// The version of the topic's settings in which Klamm chose the min ISR.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) config_version: Option<i32>,
}

impl Internal {
    pub(crate) fn encode(&self) -> Vec<u8> {
        encode(self)
    }

    pub(crate) fn decode(data: &[u8]) -> Result<Self, String> {
        decode(data)
    }
}

/// `/klamm/topics/ID/P`
pub(crate) struct Eligibility {
    /// The znode counts only in this leader epoch. Kafka does not update the znode, but does raise
    /// the epoch.
    pub(crate) leader_epoch: LeaderEpoch,
    pub(crate) eligible: Vec<BrokerId>,
    pub(crate) lapsed: Vec<BrokerId>,
    pub(crate) basis: EligibilityBasis,
}

#[derive(Serialize, Deserialize)]
struct EligibilityJson {
    leader_epoch: i32,
    eligible: Vec<i32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lapsed: Vec<i32>,
    min_isr: usize,
    config_zxid: i64,
}

impl Eligibility {
    pub(crate) fn encode(&self) -> Vec<u8> {
        encode(EligibilityJson {
            leader_epoch: self.leader_epoch.0,
            eligible: to_numbers(&self.eligible),
            lapsed: to_numbers(&self.lapsed),
            min_isr: self.basis.min_isr,
            config_zxid: self.basis.config_zxid,
        })
    }

    pub(crate) fn decode(data: &[u8]) -> Result<Self, String> {
        let EligibilityJson { leader_epoch, eligible, lapsed, min_isr, config_zxid } =
            decode(data)?;
        Ok(Self {
            leader_epoch: LeaderEpoch(leader_epoch),
            eligible: to_brokers(eligible)?,
            lapsed: to_brokers(lapsed)?,
            basis: EligibilityBasis { min_isr, config_zxid },
        })
    }
}
