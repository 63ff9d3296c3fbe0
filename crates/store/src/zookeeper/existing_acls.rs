//! Closes the znodes that were created without `zookeeper.set.acl`, as Kafka's
//! `zookeeper-security-migration` does.
//!
//! A closed parent says nothing of its children: during a rolling restart, the brokers that lack the
//! setting still create open ones. So every ACL is read, many at a time, and only open ones are set.

use futures_util::future::try_join_all;
use zookeeper_client::{Acl, AuthId, Client, Error, Permission};

use super::ZooKeeperAccess;
use crate::StoreError;

/// How often the walk begins, if it keeps losing its connection.
pub(super) const ATTEMPTS: usize = 5;
const REQUESTS_IN_FLIGHT: usize = 500;

/// The znodes that are the cluster's with all that is below them.
const TREES: &[&str] = &[
    "/admin/delete_topics",
    "/admin/preferred_replica_election",
    "/admin/reassign_partitions",
    "/brokers/ids",
    "/brokers/seqid",
    "/brokers/topics",
    "/cluster/id",
    "/config/brokers",
    "/config/changes",
    "/config/clients",
    "/config/ips",
    "/config/topics",
    "/config/users",
    "/controller",
    "/controller_epoch",
    "/delegation_token",
    "/feature",
    "/isr_change_notification",
    "/kafka-acl",
    "/kafka-acl-changes",
    "/kafka-acl-extended",
    "/kafka-acl-extended-changes",
    "/klamm",
    "/latest_producer_id_block",
    "/log_dir_event_notification",
    "/migration",
];

/// The parents of those. Their other children may be another program's.
const PARENTS: [&str; 4] = ["/admin", "/brokers", "/cluster", "/config"];

/// Closes each parent before it lists the children, so that no stranger adds one unseen.
pub(super) async fn secure(client: &Client, access: &ZooKeeperAccess) -> Result<(), StoreError> {
    let mut closed = 0;
    // ZooKeeper's own root belongs to every program that uses the ensemble.
    let chroot = (client.path() != "/").then_some("/");
    for path in chroot.into_iter().chain(PARENTS) {
        closed += usize::from(visit(client, access, path).await?.was_open);
    }
    let mut paths: Vec<String> = TREES.iter().map(ToString::to_string).collect();
    while !paths.is_empty() {
        let batch = paths.split_off(paths.len().saturating_sub(REQUESTS_IN_FLIGHT));
        for visited in try_join_all(batch.iter().map(|path| visit(client, access, path))).await? {
            closed += usize::from(visited.was_open);
            paths.extend(visited.children);
        }
    }
    if closed > 0 {
        tracing::info!("Set ACLs on {closed} znodes that were open to all");
    }
    Ok(())
}

#[derive(Default)]
struct Visited {
    was_open: bool,
    children: Vec<String>,
}

async fn visit(
    client: &Client,
    access: &ZooKeeperAccess,
    path: &str,
) -> Result<Visited, StoreError> {
    match close_and_list(client, access, path).await {
        Ok(visited) => Ok(visited),
        Err(Error::NoNode) => Ok(Visited::default()),
        Err(error @ (Error::NoAuth | Error::InvalidAcl | Error::BadArguments(_))) => {
            Err(StoreError::Unusable(format!(
                "zookeeper.set.acl=true, but this broker cannot secure the znode {path:.1000}: {error}. \
                 Give every broker the same ZooKeeper identity, with all rights on that znode"
            )))
        }
        Err(error) => Err(StoreError::Unavailable(format!(
            "zookeeper.set.acl=true, but securing the znode {path:.1000} failed: {error}"
        ))),
    }
}

async fn close_and_list(
    client: &Client,
    access: &ZooKeeperAccess,
    path: &str,
) -> Result<Visited, Error> {
    let wanted = access.acls(path);
    let (found, mut stat) = client.get_acl(path).await?;
    let was_open = !rights_of_anyone(&wanted).has(rights_of_anyone(&found));
    if was_open {
        stat = client.set_acl(path, &wanted, None).await?;
    }
    let is_shared = path == "/" || PARENTS.contains(&path);
    if is_shared || stat.num_children == 0 {
        return Ok(Visited { was_open, children: Vec::new() });
    }
    let names = client.list_children(path).await?;
    Ok(Visited { was_open, children: names.iter().map(|name| format!("{path}/{name}")).collect() })
}

fn rights_of_anyone(acls: &[Acl]) -> Permission {
    let of_anyone = acls.iter().filter(|acl| *acl.auth_id() == AuthId::anyone());
    of_anyone.fold(Permission::NONE, |rights, acl| rights | acl.permission())
}
