//! Where replicas are or should be, and Kafka's JSON for that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use klamm_client::{Assignment, Replica};
use klamm_protocol::{BrokerId, TopicName, TopicPartition};
use serde::Deserialize;

use crate::result::CliResult;
use crate::tools::json::{self, Object};

const ANY_DIR: &str = "any";

#[derive(Default)]
pub(super) struct Plan {
    pub(super) replicas: Assignment,
    /// A replica that is not here may be in any directory.
    pub(super) dirs: BTreeMap<Replica, String>,
}

#[derive(Deserialize)]
struct Entry {
    topic: json::Topic,
    partition: i32,
    replicas: Vec<i32>,
    log_dirs: Option<Vec<String>>,
}

impl Plan {
    pub(super) fn read(path: &Path) -> CliResult<Self> {
        let name = |entry: &Entry| TopicPartition::new(entry.topic.0.clone(), entry.partition);
        let mut plan = Self::default();
        for (partition, entry) in json::read_partitions(path, name)? {
            entry.check().map_err(|fault| format!("{}: {partition} {fault}", path.display()))?;
            let brokers: Vec<_> = entry.replicas.into_iter().map(BrokerId).collect();
            for (&broker, dir) in brokers.iter().zip(entry.log_dirs.unwrap_or_default()) {
                if !dir.trim().eq_ignore_ascii_case(ANY_DIR) {
                    plan.dirs.insert(Replica { broker, partition: partition.clone() }, dir);
                }
            }
            plan.replicas.insert(partition, brokers);
        }
        if plan.replicas.is_empty() {
            return Err(format!("{}: it lists no partitions", path.display()).into());
        }
        Ok(plan)
    }

    pub(super) fn topics(&self) -> Vec<TopicName> {
        let mut topics: Vec<_> = self.replicas.keys().map(|it| it.topic.clone()).collect();
        topics.dedup();
        topics
    }

    pub(super) fn brokers(&self) -> BTreeSet<BrokerId> {
        self.replicas.values().flatten().copied().collect()
    }

    /// The brokers on which a replica has a directory named.
    pub(super) fn brokers_with_dirs(&self) -> BTreeSet<BrokerId> {
        self.dirs.keys().map(|replica| replica.broker).collect()
    }

    pub(super) fn to_json(&self) -> Object {
        let entries = self.replicas.iter().map(|(partition, brokers)| {
            let dirs = brokers.iter().map(|&broker| {
                let dir = self.dirs.get(&Replica { broker, partition: partition.clone() });
                dir.map_or(ANY_DIR, String::as_str)
            });
            Object::default()
                .with("topic", &*partition.topic)
                .with("partition", partition.partition)
                .with("replicas", Vec::from_iter(brokers.iter().map(|id| id.0)))
                .with("log_dirs", Vec::from_iter(dirs))
        });
        Object::default().with("version", 1).with_all("partitions", entries)
    }
}

impl Entry {
    fn check(&self) -> Result<(), &'static str> {
        let count = self.replicas.len();
        if count == 0 {
            Err("has no replicas")
        } else if BTreeSet::from_iter(&self.replicas).len() < count {
            Err("has a broker twice among its replicas")
        } else if self.log_dirs.as_ref().is_some_and(|dirs| dirs.len() != count) {
            Err("needs as many log_dirs as replicas")
        } else {
            Ok(())
        }
    }
}
