//! The reads and writes of an import.

use std::collections::{BTreeMap, BTreeSet};

use klamm_config::Properties;
use klamm_protocol::{BrokerId, LeaderEpoch, Offset};
use klamm_store::{Op, Store, StoreError, Znode, children, descendants, until_answered};

use super::tree::ImportedTree;
use crate::MetadataError;
use crate::bootstrap::check_cluster;
use crate::transfer::refusal;
use crate::write::{Change, commit_copy};
use crate::znode::{Path, kafka, klamm, path};

/// All that an import writes is below these, apart from the features and the producer ids.
const FILLED: [&str; 11] = [
    path::TOPICS,
    path::TOPIC_CONFIGS,
    path::BROKER_CONFIGS,
    path::USER_CONFIGS,
    path::CLIENT_CONFIGS,
    path::IP_CONFIGS,
    path::GROUP_CONFIGS,
    path::CLIENT_METRICS,
    path::DELEGATION_TOKENS,
    "/kafka-acl",
    "/kafka-acl-extended",
];

/// The store that one node imports a cluster into. A write that another node gets in the way of
/// does no harm and is no error: read the [`Progress`] again.
pub struct Destination<'a> {
    pub store: &'a dyn Store,
    pub cluster_id: &'a str,
    pub node: BrokerId,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    Empty,
    Begun(Turn),
    /// With the nodes whose copies were compared.
    Imported(BTreeSet<BrokerId>),
    /// The store holds this cluster, but not from KRaft's log.
    Created,
}

/// The right to write the tree, unless another node has begun to since this was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn(i32);

/// One node's copy of KRaft's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    /// That of its last record.
    pub epoch: LeaderEpoch,
    pub end_offset: Offset,
    /// As this copy has them.
    pub voters: BTreeSet<BrokerId>,
    /// Kafka no longer starts on it, so it is final.
    pub is_fenced: bool,
}

impl Destination<'_> {
    /// Waits for the store. Fails if it holds another cluster.
    pub async fn progress(&self) -> Result<Progress, MetadataError> {
        until_answered(|| self.store.sync()).await?;
        // In this order, an id that an import wrote is never seen without its note.
        let id = self.read(Path::ClusterId).await?;
        let note = self.read(path::KRAFT).await?;
        if let Some(id) = &id {
            check_cluster(self.store, Some(self.cluster_id), Some(&id.data))?;
        }
        let Some(Znode { data, stat }) = note else {
            return Ok(if id.is_some() { Progress::Created } else { Progress::Empty });
        };
        let note: klamm::KraftImport = decode(path::KRAFT, &data)?;
        if note.cluster_id != self.cluster_id {
            let (data, store) = (self.cluster_id.to_owned(), self.store.to_string());
            return Err(MetadataError::OtherCluster { data, tree: note.cluster_id, store });
        }
        Ok(match note.compared {
            Some(nodes) => Progress::Imported(nodes.into_iter().map(BrokerId).collect()),
            None => Progress::Begun(Turn(stat.version)),
        })
    }

    /// Reserves an empty store for the import.
    pub async fn begin(&self) -> Result<(), MetadataError> {
        let note = Op::create(path::KRAFT, self.note(None));
        self.fill_empty(vec![Op::create(path::KLAMM, []), note]).await
    }

    /// Makes a new cluster in an empty store, with one write.
    pub async fn create(&self, tree: &ImportedTree) -> Result<(), MetadataError> {
        let mut ops = self.writes_of(tree).await?;
        ops.push(self.create_id());
        self.fill_empty(ops).await
    }

    /// By node. That of a node which has died stays until its session expires.
    pub async fn offers(&self) -> Result<BTreeMap<BrokerId, Offer>, MetadataError> {
        let parent = [path::KRAFT.to_owned()];
        let paths = until_answered(|| children(self.store, &parent)).await?;
        let found = until_answered(|| self.store.read(&paths)).await?;
        let mut offers = BTreeMap::new();
        for (path, znode) in paths.iter().zip(found) {
            let node = path.rsplit('/').next().and_then(|name| name.parse().ok());
            let Some((node, znode)) = node.zip(znode) else { continue };
            let stored: klamm::KraftOffer = decode(path, &znode.data)?;
            let offer = Offer {
                epoch: LeaderEpoch(stored.epoch),
                end_offset: Offset(stored.end_offset),
                voters: stored.voters.into_iter().map(BrokerId).collect(),
                is_fenced: stored.fenced,
            };
            offers.insert(BrokerId(node), offer);
        }
        Ok(offers)
    }

    /// Publishes this node's offer, in place of any that it or an earlier run has made.
    pub async fn offer(&self, offer: &Offer) -> Result<(), MetadataError> {
        let data = klamm::encode(klamm::KraftOffer {
            epoch: offer.epoch.0,
            end_offset: offer.end_offset.0,
            voters: offer.voters.iter().map(|id| id.0).collect(),
            fenced: offer.is_fenced,
        });
        let session = until_answered(|| self.store.session()).await?;
        let earlier = self.read(self.offer_path()).await?;
        let mut ops = Vec::from_iter(earlier.map(|_| Op::delete(self.offer_path(), None)));
        ops.push(Op::create_ephemeral(self.offer_path(), data, session));
        self.write(None, [ops]).await.map(drop)
    }

    pub async fn withdraw_offer(&self) -> Result<(), MetadataError> {
        self.write(None, [vec![Op::delete(self.offer_path(), None)]]).await.map(drop)
    }

    /// Replaces whatever an earlier writer has left with `tree`, and ends the import.
    pub async fn write_tree(
        &self,
        Turn(seen): Turn,
        tree: &ImportedTree,
        compared: &BTreeSet<BrokerId>,
    ) -> Result<(), MetadataError> {
        if !self.write(None, [vec![Op::set(path::KRAFT, self.note(None), Some(seen))]]).await? {
            return Ok(());
        }
        let version = Some(seen.wrapping_add(1));
        let fence = || Some(Op::check(path::KRAFT, version));
        let leftovers = self.leftovers().await?;
        let deletions = leftovers.iter().rev().map(|path| vec![Op::delete(path, None)]);
        if !self.write(fence(), deletions).await? {
            return Ok(());
        }
        let writes = self.writes_of(tree).await?;
        let writes = writes.into_iter().filter(|op| op.path() != path::KLAMM);
        if self.write(fence(), writes.map(|op| vec![op])).await? {
            let note = self.note(Some(compared.iter().map(|id| id.0).collect()));
            self.write(None, [vec![Op::set(path::KRAFT, note, version), self.create_id()]]).await?;
        }
        Ok(())
    }

    /// Gives a user those of these SCRAM credentials whose mechanisms it has none for, unless this
    /// node has been in the cluster before. Says whether that changed anything.
    pub async fn add_credentials(
        &self,
        user: &str,
        credentials: &Properties,
    ) -> Result<bool, MetadataError> {
        if self.read(Path::Admission(self.node)).await?.is_some() {
            return Ok(false);
        }
        let path = Path::UserConfig(path::sanitize(user));
        let malformed = |reason| MetadataError::Malformed { path: path.to_string(), reason };
        loop {
            let znode = self.read(&path).await?;
            let data = znode.as_ref().map_or(&[][..], |znode| &znode.data);
            let stored = kafka::Config::decode(data).map_err(malformed)?.config;
            let mut config = credentials.clone();
            config.extend(stored.clone());
            if config == stored {
                return Ok(false);
            }
            let put = Op::put(&path, kafka::Config::encode(&config), znode.map(|it| it.stat));
            let change = [Change::from(vec![put]).below(&path)];
            if commit_copy(self.store, None, &change).await?[0].has_applied()? {
                return Ok(true);
            }
        }
    }

    /// Writes operations that create `/klamm`, so that only one node's can apply.
    async fn fill_empty(&self, ops: Vec<Op>) -> Result<(), MetadataError> {
        let mut in_the_way = self.leftovers().await?;
        in_the_way.extend(self.read(path::KLAMM).await?.map(|_| path::KLAMM.to_owned()));
        let Some(first) = in_the_way.first() else {
            return self.write(None, [ops]).await.map(drop);
        };
        if self.progress().await? != Progress::Empty {
            return Ok(());
        }
        let store = self.store;
        Err(refusal(format!("{store} holds {first:?} of another tree: give an empty one")))
    }

    /// Each after its parent.
    async fn leftovers(&self) -> Result<Vec<String>, StoreError> {
        let roots = FILLED.map(str::to_owned);
        let mut paths = until_answered(|| descendants(self.store, &roots)).await?;
        paths.extend(self.read(Path::Features).await?.map(|_| Path::Features.to_string()));
        Ok(paths)
    }

    /// `/klamm` is created whether it exists or not.
    async fn writes_of(&self, tree: &ImportedTree) -> Result<Vec<Op>, StoreError> {
        let is_filled = |path: &&String| {
            let is_below = |root| path.strip_prefix(root).is_some_and(|it| it.starts_with('/'));
            FILLED.into_iter().any(is_below)
        };
        let upper = Vec::from_iter(tree.znodes().keys().filter(|it| !is_filled(it)).cloned());
        let found = until_answered(|| self.store.read(&upper)).await?;
        let existing = upper.iter().zip(found).filter(|(_, znode)| znode.is_some());
        let existing = BTreeSet::from_iter(existing.map(|(path, _)| path));
        let mut ops = Vec::new();
        for (path, data) in tree.znodes() {
            if !existing.contains(path) || path == path::KLAMM {
                ops.push(Op::create(path, data.clone()));
            } else if path == path::PRODUCER_ID_BLOCK {
                ops.push(Op::set(path, data.clone(), None));
            }
        }
        Ok(ops)
    }

    /// Says whether every list of operations is known to have applied.
    async fn write(
        &self,
        fence: Option<Op>,
        lists: impl IntoIterator<Item = Vec<Op>>,
    ) -> Result<bool, MetadataError> {
        let changes = Vec::from_iter(lists.into_iter().map(Change::from));
        let outcomes = match commit_copy(self.store, fence, &changes).await {
            Err(MetadataError::ControllerMoved) => return Ok(false),
            outcomes => outcomes?,
        };
        let mut all_applied = true;
        for outcome in outcomes {
            all_applied &= outcome.has_applied()?;
        }
        Ok(all_applied)
    }

    async fn read(&self, path: impl ToString) -> Result<Option<Znode>, StoreError> {
        let paths = [path.to_string()];
        Ok(until_answered(|| self.store.read(&paths)).await?.remove(0))
    }

    fn note(&self, compared: Option<Vec<i32>>) -> Vec<u8> {
        klamm::encode(klamm::KraftImport { cluster_id: self.cluster_id.to_owned(), compared })
    }

    fn create_id(&self) -> Op {
        Op::create(Path::ClusterId, kafka::ClusterId { id: self.cluster_id.to_owned() }.encode())
    }

    fn offer_path(&self) -> String {
        format!("{}/{}", path::KRAFT, self.node)
    }
}

fn decode<T: serde::de::DeserializeOwned>(path: &str, data: &[u8]) -> Result<T, MetadataError> {
    klamm::decode(data).map_err(|reason| MetadataError::Malformed { path: path.into(), reason })
}
