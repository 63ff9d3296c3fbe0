//! Reads many znodes at once: in multi-reads, or before ZooKeeper 3.6 with a request for each.

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use zookeeper_client::{self as zk, Client, MultiReadResult};

use super::errors::failure;
use super::limits::{BATCHES_IN_FLIGHT, batches, can_exist};
use super::session::ServerVersion;
use crate::{SessionId, Stat, StoreError, Znode};

#[derive(Clone, Copy)]
enum ZnodePart {
    Data,
    Children,
}

pub(super) async fn znodes(
    client: &Client,
    server_version: ServerVersion,
    paths: &[String],
) -> Result<Vec<Option<Znode>>, StoreError> {
    let results =
        read_all(client, server_version, paths, ZnodePart::Data).await.map_err(failure)?;
    let znodes = paths.iter().zip(results).map(|(path, result)| match result {
        MultiReadResult::Data { data, stat } => {
            let zk::Stat { czxid, mzxid, version, ephemeral_owner, .. } = stat;
            let owner = (ephemeral_owner != 0).then_some(SessionId(ephemeral_owner));
            Ok(Some(Znode { data, stat: Stat { czxid, mzxid, version, owner } }))
        }
        other => absent(path, other),
    });
    znodes.collect()
}

pub(super) async fn children(
    client: &Client,
    server_version: ServerVersion,
    paths: &[String],
) -> Result<Vec<Vec<String>>, StoreError> {
    let results =
        read_all(client, server_version, paths, ZnodePart::Children).await.map_err(failure)?;
    let names = paths.iter().zip(results).map(|(path, result)| match result {
        MultiReadResult::Children { children } => Ok(children),
        other => absent(path, other),
    });
    names.collect()
}

/// What a read means when it gives anything but what was asked for.
fn absent<T: Default>(path: &str, result: MultiReadResult) -> Result<T, StoreError> {
    match result {
        MultiReadResult::Error { err: zk::Error::NoNode } => Ok(T::default()),
        other => Err(StoreError::Unusable(format!("cannot read {path:?} in ZooKeeper: {other:?}"))),
    }
}

async fn read_all(
    client: &Client,
    server_version: ServerVersion,
    paths: &[String],
    part: ZnodePart,
) -> Result<Vec<MultiReadResult>, zk::Error> {
    let batches = batches(client.path(), paths, String::as_str);
    let reads: Vec<_> =
        batches.into_iter().map(|batch| read_batch(client, server_version, batch, part)).collect();
    stream::iter(reads).buffered(BATCHES_IN_FLIGHT).try_concat().await
}

async fn read_batch(
    client: &Client,
    server_version: ServerVersion,
    paths: &[String],
    part: ZnodePart,
) -> Result<Vec<MultiReadResult>, zk::Error> {
    if let [path] = paths
        && !can_exist(client.path(), path)
    {
        return Ok(vec![MultiReadResult::Error { err: zk::Error::NoNode }]);
    }
    if server_version == ServerVersion::Before3_6 {
        return try_join_all(paths.iter().map(|path| read_one(client, path, part))).await;
    }
    let mut reader = client.new_multi_reader();
    paths.iter().try_for_each(|path| match part {
        ZnodePart::Data => reader.add_get_data(path),
        ZnodePart::Children => reader.add_get_children(path),
    })?;
    reader.commit().await
}

async fn read_one(
    client: &Client,
    path: &str,
    part: ZnodePart,
) -> Result<MultiReadResult, zk::Error> {
    let result = match part {
        ZnodePart::Data => {
            client.get_data(path).await.map(|(data, stat)| MultiReadResult::Data { data, stat })
        }
        ZnodePart::Children => {
            client.list_children(path).await.map(|children| MultiReadResult::Children { children })
        }
    };
    match result {
        Err(err @ (zk::Error::NoNode | zk::Error::NoAuth)) => Ok(MultiReadResult::Error { err }),
        result => result,
    }
}
