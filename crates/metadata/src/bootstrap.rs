//! Checks that a tree is this broker's, and lays out a new one.

use std::time::Duration;

use klamm_store::{Op, Refusal, Store, StoreError, Znode, until_answered};
use tokio::time::sleep;
use tracing::info;

use crate::MetadataError;
use crate::znode::{Path, kafka, path};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Creates what is missing of the tree's skeleton, unless the tree is not that of `data_cluster`.
pub(crate) async fn prepare_tree(
    store: &dyn Store,
    data_cluster: Option<&str>,
    new_id: String,
) -> Result<(), MetadataError> {
    let mut initial: Vec<_> = path::SKELETON.iter().map(|path| Op::create(path, [])).collect();
    initial.push(Op::create(Path::ControllerEpoch, kafka::ControllerEpoch(0).encode()));
    initial.push(Op::create(Path::ClusterId, kafka::ClusterId { id: new_id }.encode()));
    let paths: Vec<_> = initial.iter().map(|op| op.path().to_owned()).collect();
    let mut is_waiting = false;
    loop {
        until_answered(|| store.sync()).await?;
        let found = until_answered(|| store.read(&paths)).await?;
        let id_znode = found.last().and_then(Option::as_ref);
        check_cluster(store, data_cluster, id_znode.map(|znode| znode.data.as_slice()))?;
        if id_znode.is_none() && is_being_imported(store, &paths, &found).await? {
            if !std::mem::replace(&mut is_waiting, true) {
                info!("Waiting for KRaft's nodes to import their metadata into {store}");
            }
            sleep(POLL_INTERVAL).await;
            continue;
        }
        let missing = initial.iter().zip(&found).filter(|(_, found)| found.is_none());
        let mut missing: Vec<_> = missing.map(|(op, _)| op.clone()).collect();
        if missing.is_empty() {
            return Ok(());
        }
        if id_znode.is_some() && missing.iter().any(|op| op.path() == path::KLAMM) {
            missing.push(Op::create(path::TAKEOVER, []));
        }
        match until_answered(|| store.multi(&missing)).await {
            // Another broker is doing the same.
            Ok(()) | Err(StoreError::Refused { reason: Refusal::NodeExists, .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// An import begins by creating `/klamm`. So if that was not found, the write that lays out a new
/// tree and the one that begins an import refuse each other.
async fn is_being_imported(
    store: &dyn Store,
    paths: &[String],
    found: &[Option<Znode>],
) -> Result<bool, StoreError> {
    let has_klamm = paths.iter().zip(found).any(|(path, it)| path == path::KLAMM && it.is_some());
    let note = [path::KRAFT.to_owned()];
    Ok(has_klamm && until_answered(|| store.read(&note)).await?[0].is_some())
}

pub(crate) fn check_cluster(
    store: &dyn Store,
    data_cluster: Option<&str>,
    id_znode: Option<&[u8]>,
) -> Result<(), MetadataError> {
    let malformed = |reason| MetadataError::Malformed { path: Path::ClusterId.to_string(), reason };
    let tree_cluster = id_znode.map(kafka::ClusterId::decode).transpose().map_err(malformed)?;
    let Some(data) = data_cluster.map(str::to_owned) else { return Ok(()) };
    let store = store.to_string();
    match tree_cluster {
        None => Err(MetadataError::EmptyTree { data, store }),
        Some(tree) if tree.id == data => Ok(()),
        Some(tree) => Err(MetadataError::OtherCluster { data, tree: tree.id, store }),
    }
}
