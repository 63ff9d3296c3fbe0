//! Makes topics and assignments from what the brokers' log directories hold.
//!
//! It fills an empty store, or brings a restored backup up to date. It writes no partition state:
//! it notes a [restore](crate::restore), so that the longest log of each partition leads.

mod found;
mod options;
mod report;
mod scan;
mod topics;

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use klamm_store::{Op, Store, TIMEOUTS_TO_EXPIRE, children, until_answered};
use tokio::time::{Instant, sleep};

pub use self::options::{InternalDefaults, RebuildOptions};
pub use self::report::RebuildReport;
pub use self::scan::{Scan, ScannedLog};
use self::topics::TreeEditor;
use crate::MetadataError;
use crate::transfer::{ExportedTree, holds_cluster, refusal, restore_note, write_all};
use crate::znode::{Path, kafka, path};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Writes nothing if it refuses, and can be run again if it was cut short.
pub async fn rebuild(
    store: &dyn Store,
    scans: &[Scan],
    options: &RebuildOptions,
    rng: Rng,
) -> Result<RebuildReport, MetadataError> {
    let mut report = check_scans(scans)?;
    report.has_backup = options.has_backup;
    let before = if options.has_backup {
        read_backup(store, &report.cluster_id).await?
    } else if holds_cluster(store).await? {
        return Err(refusal(format!(
            "{store} already holds a cluster. If that is a restored backup, use --restored"
        )));
    } else {
        empty_tree(&report.cluster_id)
    };

    let mut after = before.clone();
    let mut editor = TreeEditor { znodes: &mut after.znodes, options, report: &mut report, rng };
    editor.match_logs(scans).map_err(refusal)?;
    // An id that is far above the reserved ones was not generated.
    let above_reserved = |scan: &Scan| scan.broker.0.checked_sub(options.reserved_broker_max_id);
    let generated = scans.iter().filter_map(|scan| u16::try_from(above_reserved(scan)?).ok());
    after.generated_broker_ids = generated.fold(before.generated_broker_ids, u16::max);

    if options.has_backup {
        // The note comes first and whole, so that no broker ever trusts the edited tree.
        let note = restore_note(&before.znodes).into_iter().map(|path| Op::create(path, []));
        let note = Vec::from_iter(note);
        if !note.is_empty() {
            until_answered(|| store.multi(&note)).await?;
        }
        write_all(store, differences(&before, &after)).await?;
    } else {
        after.import(store).await?;
    }
    Ok(report)
}

/// Checks that the scans are of different brokers of one cluster, and begins the report.
fn check_scans(scans: &[Scan]) -> Result<RebuildReport, MetadataError> {
    let first = scans.first().ok_or_else(|| refusal("there is no scan"))?;
    let mut report = RebuildReport { cluster_id: first.cluster_id.clone(), ..Default::default() };
    for scan in scans {
        if scan.cluster_id != first.cluster_id {
            return Err(refusal(format!(
                "broker {} belongs to cluster {:?}, but broker {} to {:?}",
                first.broker, first.cluster_id, scan.broker, scan.cluster_id
            )));
        }
        if !report.brokers.insert(scan.broker) {
            return Err(refusal(format!("two scans are of broker {}", scan.broker)));
        }
    }
    Ok(report)
}

fn empty_tree(cluster_id: &str) -> ExportedTree {
    let mut znodes: BTreeMap<_, _> =
        path::SKELETON.iter().map(|path| (path.to_string(), String::new())).collect();
    let id = kafka::ClusterId { id: cluster_id.to_owned() }.encode();
    znodes.insert(Path::ClusterId.to_string(), String::from_utf8(id).expect("JSON is text"));
    ExportedTree::new(znodes)
}

async fn read_backup(store: &dyn Store, cluster_id: &str) -> Result<ExportedTree, MetadataError> {
    wait_out_brokers(store).await?;
    let tree = ExportedTree::read(store).await?;
    let path = Path::ClusterId.to_string();
    let stored = kafka::ClusterId::decode(tree.znodes[&path].as_bytes());
    let stored = stored.map_err(|reason| MetadataError::Malformed { path, reason })?;
    if stored.id != cluster_id {
        let (data, store) = (cluster_id.to_owned(), store.to_string());
        return Err(MetadataError::OtherCluster { data, tree: stored.id, store });
    }
    Ok(tree)
}

/// A copy of ZooKeeper's files has the registrations of its time, until their sessions expire.
async fn wait_out_brokers(store: &dyn Store) -> Result<(), MetadataError> {
    let deadline = Instant::now() + store.session_timeout() * TIMEOUTS_TO_EXPIRE;
    let parent = [path::BROKER_IDS.to_owned()];
    loop {
        let registered = until_answered(|| children(store, &parent)).await?;
        let Some(first) = registered.first() else { return Ok(()) };
        if Instant::now() >= deadline {
            return Err(refusal(format!("{first} is registered: stop every broker first")));
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// The writes that turn one tree into the other.
fn differences(before: &ExportedTree, after: &ExportedTree) -> Vec<Op> {
    let mut ops = Vec::new();
    let removed = before.znodes.keys().filter(|path| !after.znodes.contains_key(*path));
    ops.extend(removed.rev().map(|path| Op::delete(path, None)));
    // In reverse, `/config` comes before `/brokers`, so no topic is ever there without its settings.
    for (path, data) in after.znodes.iter().rev() {
        match before.znodes.get(path) {
            None => ops.push(Op::create(path, data.as_str())),
            Some(old) if old != data => ops.push(Op::set(path, data.as_str(), None)),
            Some(_) => {}
        }
    }
    let generated = before.generated_broker_ids..after.generated_broker_ids;
    ops.extend(generated.map(|_| Op::set(path::BROKER_SEQUENCE, [], None)));
    ops
}
