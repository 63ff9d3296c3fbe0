//! Checks that a tree is this broker's, and lays out a new one.

use klamm_store::{Op, Refusal, Store, StoreError, until_answered};

use crate::MetadataError;
use crate::znode::{Path, kafka, path};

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
    loop {
        until_answered(|| store.sync()).await?;
        let found = until_answered(|| store.read(&paths)).await?;
        let id_znode = found.last().and_then(Option::as_ref);
        check_cluster(store, data_cluster, id_znode.map(|znode| znode.data.as_slice()))?;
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

fn check_cluster(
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
