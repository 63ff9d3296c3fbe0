//! What one broker's log directories hold, as a document that can be taken to another machine.

use klamm_protocol::{BrokerId, Timestamp, TopicId, TopicPartition};
use serde::{Deserialize, Serialize};

use crate::znode::klamm;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scan {
    pub cluster_id: String,
    pub broker: BrokerId,
    pub logs: Vec<ScannedLog>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScannedLog {
    pub partition: TopicPartition,
    /// Old versions of Kafka wrote none.
    pub topic_id: Option<TopicId>,
    /// When the log was given its topic id.
    pub created: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct ScanJson {
    cluster_id: String,
    broker_id: i32,
    logs: Vec<LogJson>,
}

#[derive(Serialize, Deserialize)]
struct LogJson {
    topic: String,
    partition: i32,
    topic_id: Option<String>,
    created_ms: i64,
}

impl Scan {
    pub fn encode(&self) -> String {
        let logs = self.logs.iter().map(|log| LogJson {
            topic: log.partition.topic.to_string(),
            partition: log.partition.partition,
            topic_id: log.topic_id.map(|id| id.to_string()),
            created_ms: log.created.0,
        });
        let json = ScanJson {
            cluster_id: self.cluster_id.clone(),
            broker_id: self.broker.0,
            logs: logs.collect(),
        };
        String::from_utf8(klamm::encode(json)).expect("JSON is text")
    }

    pub fn decode(data: &[u8]) -> Result<Self, String> {
        let json: ScanJson = klamm::decode(data)?;
        let broker = BrokerId::from_wire(json.broker_id).ok_or("broker_id is negative")?;
        let mut logs = Vec::new();
        for log in json.logs {
            let topic_id = log.topic_id.map(|id| id.parse::<TopicId>()).transpose();
            logs.push(ScannedLog {
                partition: TopicPartition::new(log.topic.as_str(), log.partition),
                topic_id: topic_id.map_err(|error| error.to_string())?,
                created: Timestamp(log.created_ms),
            });
        }
        Ok(Self { cluster_id: json.cluster_id, broker, logs })
    }
}
