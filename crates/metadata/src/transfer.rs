//! Copies a tree from one store to another, by way of a JSON document.

use std::collections::BTreeMap;

use klamm_store::{Op, Store, StoreError, children, descendants, until_answered};
use serde::{Deserialize, Serialize};

use crate::MetadataError;
use crate::write::{Change, WriteOutcome, commit_copy};
use crate::znode::{Path, path};

const VERSION: i32 = 1;

#[derive(Serialize, Deserialize)]
struct ExportedTree {
    version: i32,
    /// How many broker ids have been generated, which is the version of a znode and not its data.
    generated_broker_ids: u16,
    znodes: BTreeMap<String, String>,
}

fn refusal(reason: impl Into<String>) -> MetadataError {
    MetadataError::Transfer(reason.into())
}

/// Every znode below the root, without ZooKeeper's own.
async fn all_paths(store: &dyn Store) -> Result<Vec<String>, StoreError> {
    store.sync().await?;
    let mut paths = children(store, &["/".to_owned()]).await?;
    paths.retain(|path| path != "/zookeeper");
    paths.extend(descendants(store, &paths).await?);
    Ok(paths)
}

/// The tree without its ephemeral znodes. It is consistent only if no broker is running.
pub async fn export_tree(store: &dyn Store) -> Result<String, MetadataError> {
    let paths = until_answered(|| all_paths(store)).await?;
    let found = until_answered(|| store.read(&paths)).await?;
    let mut document =
        ExportedTree { version: VERSION, generated_broker_ids: 0, znodes: BTreeMap::new() };
    for (path, znode) in paths.into_iter().zip(found) {
        // Incarnations are zxids, which mean nothing in another store.
        let is_admission = matches!(Path::parse(&path), Some(Path::Admission(_)));
        let Some(znode) = znode.filter(|znode| znode.stat.owner.is_none() && !is_admission) else {
            continue;
        };
        if path == path::BROKER_SEQUENCE {
            document.generated_broker_ids = u16::try_from(znode.stat.version)
                .map_err(|_| refusal(format!("{path} has generated too many ids to export")))?;
        }
        let text = String::from_utf8(znode.data);
        let text = text.map_err(|_| refusal(format!("the znode {path:?} is not text")))?;
        document.znodes.insert(path, text);
    }
    if !document.znodes.contains_key(&Path::ClusterId.to_string()) {
        return Err(refusal(format!("{store} holds no cluster")));
    }
    Ok(serde_json::to_string_pretty(&document).expect("its keys are text"))
}

/// Writes an exported tree into a store that holds no cluster, and returns the number of znodes.
///
/// The cluster id goes last, so no broker with data starts on half a tree. An import that was cut
/// short can be run again.
pub async fn import_tree(store: &dyn Store, exported: &str) -> Result<usize, MetadataError> {
    let ExportedTree { generated_broker_ids, mut znodes, .. } = parse(exported)?;
    let count = znodes.len();
    let id_path = Path::ClusterId.to_string();
    let id = znodes.remove(&id_path).ok_or_else(|| refusal("the export has no /cluster/id"))?;

    let existing = until_answered(|| all_paths(store)).await?;
    if existing.contains(&id_path) {
        return Err(refusal(format!("{store} already holds a cluster")));
    }
    let ours = |path: &&String| Path::parse(path).is_some() && !znodes.contains_key(*path);
    if let Some(unexpected) = existing.iter().find(ours) {
        return Err(refusal(format!("{store} holds {unexpected:?}, which the export does not")));
    }
    let existing: std::collections::BTreeSet<_> = existing.into_iter().collect();
    let copies = znodes.into_iter().map(|(path, data)| {
        if existing.contains(&path) { Op::set(path, data, None) } else { Op::create(path, data) }
    });
    let generations = (0..generated_broker_ids).map(|_| Op::set(path::BROKER_SEQUENCE, [], None));
    write_all(store, copies.chain(generations)).await?;
    write_all(store, [Op::create(id_path, id)]).await?;
    Ok(count)
}

fn parse(exported: &str) -> Result<ExportedTree, MetadataError> {
    let document: ExportedTree = serde_json::from_str(exported)
        .map_err(|error| refusal(format!("this is not an exported tree: {error}")))?;
    if document.version != VERSION {
        let version = document.version;
        return Err(refusal(format!(
            "the export's version is {version}, and this Klamm reads {VERSION}"
        )));
    }
    let is_misplaced = |path: &&String| {
        path.rsplit_once('/').is_none_or(|(parent, name)| {
            matches!(name, "" | "." | "..")
                || name.contains(char::is_control)
                || !(parent.is_empty() || document.znodes.contains_key(parent))
        })
    };
    match document.znodes.keys().find(is_misplaced) {
        Some(path) => {
            Err(refusal(format!("the export's path {path:?} is illegal or has no parent")))
        }
        None => Ok(document),
    }
}

async fn write_all(
    store: &dyn Store,
    ops: impl IntoIterator<Item = Op>,
) -> Result<(), MetadataError> {
    let changes: Vec<_> = ops.into_iter().map(|op| Change::from(vec![op])).collect();
    for (change, outcome) in changes.iter().zip(commit_copy(store, &changes).await?) {
        match outcome {
            WriteOutcome::Applied => {}
            WriteOutcome::TooLarge | WriteOutcome::ListingFull { .. } => {
                let path = change.ops[0].path();
                return Err(refusal(format!("cannot write {path:.200}: {}", StoreError::TooLarge)));
            }
            WriteOutcome::Refused { path, reason } => {
                return Err(refusal(format!("cannot write {path:?}: {reason}")));
            }
        }
    }
    Ok(())
}
