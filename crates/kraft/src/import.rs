//! The steps of one node's import.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_config::BrokerConfig;
use klamm_metadata::Store;
use klamm_metadata::import::{Destination, ImportedTree, Offer, Progress, Turn};
use klamm_protocol::BrokerId;
use tokio::time::sleep;
use tracing::{info, warn};

use crate::convert::{convert, credentials};
use crate::error::{KraftError, Result};
use crate::metadata_log::Contents;
use crate::quorum;
use crate::volume::{History, Role, Volume};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A node whose directories are KRaft's. They are locked until this is dropped.
pub struct Import {
    volume: Volume,
    config: Arc<BrokerConfig>,
    role: Role,
    given_voters: Option<BTreeSet<BrokerId>>,
}

/// This node's copy of the log, which can be imported.
struct Prepared {
    tree: ImportedTree,
    offer: Offer,
    summary: String,
}

impl Import {
    /// `None` if there is nothing to import. Blocks.
    pub fn find(config: &BrokerConfig, role: Role) -> Result<Option<Self>> {
        let Some(volume) = Volume::open(config, role)? else { return Ok(None) };
        Ok(Some(Self { volume, config: Arc::new(config.clone()), role, given_voters: None }))
    }

    /// Whether the node is new, and so has no metadata for the others to wait for.
    pub fn is_only_formatted(&self) -> bool {
        self.volume.history == History::Formatted
    }

    /// Takes these for the quorum, in place of those that Kafka ran with. What only the others had
    /// is lost.
    pub fn set_voters(&mut self, voters: BTreeSet<BrokerId>) {
        self.given_voters = Some(voters);
    }

    /// Says what this node's copy holds, or why it cannot be imported. Changes nothing. Blocks.
    pub fn check(&self) -> Result<String> {
        match self.volume.history {
            History::Kraft => self.prepare().map(|prepared| prepared.summary),
            History::LogMissing => Err(self.log_missing()),
            History::Formatted | History::Extended => Ok("Kafka has not run here".into()),
        }
    }

    /// Returns once `store` holds the cluster and the directories are Klamm's. It waits for the
    /// store, and for as many other nodes as it needs.
    pub async fn run(self, store: &dyn Store) -> Result<()> {
        let (cluster_id, node) = (self.volume.cluster_id.clone(), self.volume.node);
        let destination = Destination { store, cluster_id: &cluster_id, node };
        let history = self.volume.history;
        let import = match history {
            History::Kraft => self.import_log(&destination).await?,
            History::LogMissing => match settled_progress(&destination).await? {
                Progress::Imported(_) => self,
                _ => return Err(self.log_missing()),
            },
            History::Formatted => self.start_formatted(&destination).await?,
            History::Extended => self,
        };
        if matches!(history, History::Kraft | History::LogMissing) {
            warn!(
                "Node {node} of the KRaft cluster {cluster_id:?} is now Klamm's. The move is one \
                 way: Kafka will not start on these directories again"
            );
        }
        import.off_reactor(|import| import.volume.finish()).await.map(drop)
    }

    async fn import_log(self, destination: &Destination<'_>) -> Result<Self> {
        if self.is_imported(&destination.progress().await?, destination)? {
            return Ok(self);
        }
        let (mut import, mut own) = self.off_reactor(|import| import.prepare()).await?;
        info!("Importing KRaft's metadata from {:?}: {}", import.volume.log.path(), own.summary);
        let mut awaited = BTreeSet::new();
        loop {
            let progress = destination.progress().await?;
            if import.is_imported(&progress, destination)? {
                destination.withdraw_offer().await?;
                return Ok(import);
            }
            let Progress::Begun(turn) = progress else {
                destination.begin().await?;
                continue;
            };
            let offers = destination.offers().await?;
            if offers.get(&destination.node) != Some(&own.offer) {
                destination.offer(&own.offer).await?;
            } else if !own.offer.is_fenced && quorum::source(&offers).is_some() {
                (import, ()) = import.off_reactor(|import| import.volume.fence()).await?;
                own.offer.is_fenced = true;
            } else if !write_if_best(destination, turn, &own.tree, offers.clone()).await? {
                note_absent_voters(&own.offer, &offers, &mut awaited);
                sleep(POLL_INTERVAL).await;
            }
        }
    }

    /// Fails if the store holds this cluster as it was before Kafka last ran here.
    fn is_imported(&self, progress: &Progress, destination: &Destination<'_>) -> Result<bool> {
        let stale = |origin: &str| {
            let store = destination.store;
            let reason = format!(
                "{store} already holds this cluster, {origin}. Give the nodes an empty store, and \
                 start those with KRaft's data before any without"
            );
            Err(KraftError::unusable(self.volume.log.path(), reason))
        };
        match progress {
            Progress::Empty | Progress::Begun(_) => Ok(false),
            Progress::Created => stale("but not from KRaft's log"),
            Progress::Imported(compared)
                if compared.contains(&self.volume.node) && !self.volume.is_fenced() =>
            {
                stale("from another copy of this node's directories")
            }
            Progress::Imported(_) => Ok(true),
        }
    }

    /// Blocks.
    fn prepare(&self) -> Result<Prepared> {
        self.volume.check_whole()?;
        let Contents { image, position, voters } = self.volume.log.read()?;
        let (node, path) = (self.volume.node, self.volume.log.path());
        let voters = self.given_voters.clone().unwrap_or(voters);
        if voters.is_empty() {
            let reason = "no file there names the quorum's voters. Give their ids to \
                          `klamm import-kraft --voters`";
            return Err(KraftError::unusable(path, reason));
        }
        if self.config.zookeeper_connect.is_none() && voters != [node].into() {
            let reason = format!(
                "the quorum's voters are {}, so this copy may be behind theirs. Set \
                 zookeeper.connect, and start all the nodes",
                listed(&voters)
            );
            return Err(KraftError::unusable(path, reason));
        }
        let tree = convert(&image, &self.config, (self.role == Role::Broker).then_some(node))?;
        let (epoch, end_offset) = (position.epoch, position.end_offset);
        let summary = format!(
            "topics {}, ACLs {}, SCRAM credentials {}, up to offset {end_offset} in epoch {epoch}, \
             with the voters {}",
            image.topics.len(),
            image.acls.len(),
            image.credentials.len(),
            listed(&voters),
        );
        let offer = Offer { epoch, end_offset, voters, is_fenced: self.volume.is_fenced() };
        Ok(Prepared { tree, offer, summary })
    }

    /// Makes a new cluster with what the format gave it, or joins the one that is there.
    async fn start_formatted(self, destination: &Destination<'_>) -> Result<Self> {
        let read = |import: &mut Self| {
            let image = import.volume.log.read()?.image;
            Ok((convert(&image, &import.config, None)?, credentials(&image)?))
        };
        let (import, (tree, users)) = self.off_reactor(read).await?;
        loop {
            match settled_progress(destination).await? {
                Progress::Empty => destination.create(&tree).await?,
                Progress::Created => break,
                // KRaft's log has had its first records, and the users may have changed since.
                _ => return Ok(import),
            }
        }
        // Any node may be the first, and only some may have been formatted with the users.
        for (name, credentials) in &users {
            if destination.add_credentials(name, credentials).await? {
                info!("Added the SCRAM user {name:?}, whom this node was formatted with");
            }
        }
        Ok(import)
    }

    fn log_missing(&self) -> KraftError {
        let reason = "KRaft's log is not there, and the partitions cannot be served without it. \
                      Set metadata.log.dir as Kafka had it, or first start the other nodes";
        KraftError::unusable(self.volume.log.path(), reason)
    }

    async fn off_reactor<T: Send + 'static>(
        mut self,
        work: impl FnOnce(&mut Self) -> Result<T> + Send + 'static,
    ) -> Result<(Self, T)> {
        blocking(move || work(&mut self).map(|outcome| (self, outcome))).await
    }
}

/// Says whether this node had the best fenced copy of a majority.
async fn write_if_best(
    destination: &Destination<'_>,
    turn: Turn,
    tree: &ImportedTree,
    mut offers: BTreeMap<BrokerId, Offer>,
) -> Result<bool> {
    offers.retain(|_, offer| offer.is_fenced);
    if quorum::source(&offers) != Some(destination.node) {
        return Ok(false);
    }
    let compared = offers.into_keys().collect();
    info!("Writing the tree, as this copy is the latest of those of nodes {}", listed(&compared));
    destination.write_tree(turn, tree, &compared).await?;
    Ok(true)
}

/// Logs whom this node waits for, if that differs from `logged`.
fn note_absent_voters(
    own: &Offer,
    offers: &BTreeMap<BrokerId, Offer>,
    logged: &mut BTreeSet<BrokerId>,
) {
    let absent = own.voters.iter().copied().filter(|id| !offers.contains_key(id)).collect();
    if absent != *logged && quorum::source(offers).is_none() {
        info!("Waiting for a majority of KRaft's voters. Yet to start: {}", listed(&absent));
        *logged = absent;
    }
}

/// Waits until no import by other nodes is under way.
async fn settled_progress(destination: &Destination<'_>) -> Result<Progress> {
    let mut is_waiting = false;
    loop {
        match destination.progress().await? {
            Progress::Begun(_) if is_waiting => sleep(POLL_INTERVAL).await,
            Progress::Begun(_) => {
                info!(
                    "Waiting for KRaft's nodes to import their metadata into {}",
                    destination.store
                );
                is_waiting = true;
            }
            settled => return Ok(settled),
        }
    }
}

fn listed(nodes: &BTreeSet<BrokerId>) -> String {
    Vec::from_iter(nodes.iter().map(BrokerId::to_string)).join(",")
}
