//! The metadata store, for a command that works on it without a broker.

use std::sync::Arc;

use klamm_config::BrokerConfig;
use klamm_controller::Admin;
use klamm_metadata::{Cluster, Store, open_store};
use klamm_protocol::SystemClock;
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

/// As [`with_store`], with the operations that a broker serves admin requests with.
pub(crate) fn with_admin<T>(
    config: &BrokerConfig,
    work: impl AsyncFnOnce(&Admin) -> CliResult<T>,
) -> CliResult<T> {
    with_store(config, async |store| {
        let rng = fastrand::Rng::new();
        let cluster = Cluster::start(Arc::clone(store), None, Arc::new(SystemClock), rng).await?;
        work(&Admin::new(cluster, Arc::new(config.clone()))).await
    })
}
