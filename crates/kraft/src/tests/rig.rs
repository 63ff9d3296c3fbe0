//! A node's directories as Kafka leaves them, and short ways to write records.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use klamm_config::{BrokerConfig, Properties};
use klamm_metadata::{Cluster, ClusterImage};
use klamm_protocol::SystemClock;
use klamm_protocol::messages::kraft::*;
use klamm_protocol::messages::text;
use klamm_store::{MemoryStore, Store};
use tempfile::TempDir;
use uuid::Uuid;

use crate::error::Result;
use crate::metadata_log::{DIRECTORY, QUORUM_STATE};
use crate::testing::batch;
use crate::{Identity, Import, Role, Stage};

pub(super) const CLUSTER: &str = "the-cluster";

pub(super) struct Node {
    home: TempDir,
    pub(super) id: i32,
    pub(super) settings: Properties,
}

impl Node {
    /// With the log directories `a` and `b`, of which Kafka has formatted both and run on neither.
    pub(super) fn formatted(id: i32) -> Self {
        let mut node = Self { home: TempDir::new().unwrap(), id, settings: Properties::new() };
        for dir in ["a", "b"] {
            node.format(dir);
        }
        let log_dirs = format!("{},{}", node.path("a").display(), node.path("b").display());
        node.set("log.dirs", &log_dirs);
        node.set("node.id", &id.to_string());
        node.set("zookeeper.connect", "127.0.0.1:1");
        node
    }

    /// With a log of one segment.
    pub(super) fn with_log(id: i32, voters: &[i32], segment: &[u8]) -> Self {
        let node = Self::formatted(id);
        let voters = Vec::from_iter(voters.iter().map(|id| format!(r#"{{"voterId":{id}}}"#)));
        node.write_log(QUORUM_STATE, format!(r#"{{"currentVoters":[{}]}}"#, voters.join(",")));
        node.write_log(&segment_name(0), segment);
        node
    }

    /// The only voter.
    pub(super) fn alone(records: &[MetadataRecord]) -> Self {
        Self::with_log(1, &[1], &batch(0, 1, records))
    }

    pub(super) fn format(&self, dir: &str) {
        let identity = format!("version=1\nnode.id={}\ncluster.id={CLUSTER}\n", self.id);
        self.write(&format!("{dir}/meta.properties"), identity);
    }

    pub(super) fn set(&mut self, key: &str, value: &str) {
        self.settings.insert(key.into(), value.into());
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub(super) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub(super) fn write_log(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.write(&format!("a/{DIRECTORY}/{name}"), bytes);
    }

    pub(super) fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        fn walk(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
            match fs::read_dir(path) {
                Ok(entries) => entries.flat_map(|entry| walk(&entry.unwrap().path())).collect(),
                Err(_) => vec![(path.to_owned(), fs::read(path).unwrap())],
            }
        }
        walk(self.home.path()).into_iter().collect()
    }

    pub(super) fn stage(&self, dir: &str) -> Stage {
        Identity::read(&self.path(dir)).unwrap().unwrap().stage
    }

    pub(super) fn find(&self) -> Result<Option<Import>> {
        Import::find(&BrokerConfig::from_properties(&self.settings).unwrap(), Role::Broker)
    }

    /// What a broker's start does.
    pub(super) async fn start(&self, store: &dyn Store) -> Result<()> {
        match self.find()? {
            Some(import) => import.run(store).await,
            None => Ok(()),
        }
    }

    /// The tree that this node alone makes.
    pub(super) async fn imported(&self) -> Arc<ClusterImage> {
        let tree = MemoryStore::default();
        self.start(&*tree.connect()).await.unwrap();
        image_of(&tree).await
    }

    /// The reason why this node does not start, which has changed no file.
    pub(super) async fn refusal(&self, tree: &MemoryStore) -> String {
        let (files, store) = (self.files(), tree.connect());
        let znodes = || async { klamm_store::descendants(&*store, &["/".into()]).await.unwrap() };
        let before = znodes().await;
        let error = self.start(&*store).await.unwrap_err();
        assert!(self.files() == files && znodes().await == before, "{error}");
        error.to_string()
    }
}

pub(super) async fn image_of(tree: &MemoryStore) -> Arc<ClusterImage> {
    let clock = Arc::new(SystemClock);
    Cluster::start(tree.connect(), Some(CLUSTER), clock, Rng::with_seed(1)).await.unwrap().image()
}

pub(super) fn segment_name(base: i64) -> String {
    format!("{base:020}.log")
}

pub(super) fn snapshot_name(end: i64, epoch: i32) -> String {
    format!("{end:020}-{epoch:010}.checkpoint")
}

pub(super) fn id(number: u128) -> Uuid {
    Uuid::from_u128(number + 2)
}

/// A partition that broker 1 leads in epoch 0, with 2 and 3 in sync.
pub(super) fn partition(topic: u128, index: i32) -> PartitionRecord {
    let brokers = vec![1, 2, 3];
    PartitionRecord {
        topic_id: id(topic),
        partition_id: index,
        replicas: brokers.clone(),
        isr: brokers,
        leader: 1,
        leader_epoch: 0,
        ..Default::default()
    }
}

/// With one partition.
pub(super) fn topic(name: &str, number: u128) -> Vec<MetadataRecord> {
    let topic = TopicRecord { name: text(name), topic_id: id(number) };
    vec![MetadataRecord::Topic(topic), MetadataRecord::Partition(partition(number, 0))]
}

pub(super) fn setting(kind: i8, resource: &str, key: &str, value: Option<&str>) -> MetadataRecord {
    MetadataRecord::Config(ConfigRecord {
        resource_type: kind,
        resource_name: text(resource),
        name: text(key),
        value: value.map(text),
    })
}

pub(super) fn credential(user: &str, salt: &'static str) -> MetadataRecord {
    MetadataRecord::UserScramCredential(UserScramCredentialRecord {
        name: text(user),
        mechanism: 1,
        salt: salt.into(),
        stored_key: "stored".into(),
        server_key: "server".into(),
        iterations: 4096,
    })
}

pub(super) fn topic_names(image: &ClusterImage) -> Vec<String> {
    let mut names = Vec::from_iter(image.topics().map(|topic| topic.name.to_string()));
    names.sort();
    names
}
