//! The metadata store, for a command that works on it without a broker.

use std::sync::{Arc, mpsc};

use klamm_config::BrokerConfig;
use klamm_controller::Admin;
use klamm_metadata::history::{Actor, Entry, Series};
use klamm_metadata::{Change, Cluster, Store, open_store};
use klamm_node::Recorder;
use klamm_protocol::{BrokerId, SystemClock};
use klamm_security::zookeeper_access;
use klamm_store::EmbeddedStore;

use crate::result::CliResult;

/// Unlike a broker, a command gives up on a ZooKeeper that is not there.
pub(crate) fn with_store<T>(
    config: &BrokerConfig,
    work: impl AsyncFnOnce(&Arc<dyn Store>) -> CliResult<T>,
) -> CliResult<T> {
    let access = zookeeper_access(config)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let store = open_store(config, access).await?;
        let patience = config.zookeeper_session_timeout;
        let connected = tokio::time::timeout(patience, store.session()).await;
        connected.map_err(|_| format!("{store} did not answer within {patience:?}"))??;
        let result = work(&store).await;
        store.close().await;
        result
    })
}

/// As [`with_store`], for work that only reads. A running broker may have the embedded store open.
pub(crate) fn reading_store<T>(
    config: &BrokerConfig,
    work: impl AsyncFnOnce(&Arc<dyn Store>) -> CliResult<T>,
) -> CliResult<T> {
    if config.zookeeper_connect.is_some() {
        return with_store(config, work);
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let copy: Arc<dyn Store> = Arc::new(EmbeddedStore::open_copy(&config.log_dirs).await?);
        work(&copy).await
    })
}

/// As [`with_store`], with the operations that a broker serves admin requests with. What they change
/// goes in the audit log.
pub(crate) fn with_admin<T>(
    config: &BrokerConfig,
    work: impl AsyncFnOnce(&Admin) -> CliResult<T>,
) -> CliResult<T> {
    with_store(config, async |store| {
        let rng = fastrand::Rng::new();
        let cluster = Cluster::start(Arc::clone(store), None, Arc::new(SystemClock), rng).await?;
        let (sender, changes) = mpsc::channel();
        let listener =
            move |change: &Change| drop(sender.send(Vec::from_iter(change.paths()).join(", ")));
        let admin = Admin::new(cluster.clone(), Arc::new(config.clone()));
        let result = work(&admin.with_listener(Arc::new(listener))).await;
        let recorder = Recorder::new(BrokerId(-1), Arc::new(SystemClock));
        for paths in changes.try_iter() {
            let entry = Entry::new(format!("Write to the store without a broker: {paths}"));
            recorder.record(
                Series::Changes,
                Entry { actor: Some(actor()), outcome: "ok".into(), ..entry },
            );
        }
        recorder.flush(&cluster).await;
        result
    })
}

/// Nobody has checked who runs a command, so this is only what its machine says.
fn actor() -> Actor {
    let program = std::env::args().next().unwrap_or_default();
    let principal = format!("uid {}", rustix::process::getuid().as_raw());
    Actor {
        principal,
        client_id: program,
        address: rustix::system::uname().nodename().to_string_lossy().into(),
    }
}
