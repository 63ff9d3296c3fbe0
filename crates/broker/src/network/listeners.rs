//! Keeps a running broker's listeners as its settings have them: which there are, where each is
//! bound, what it asks of clients, and what is advertised.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_config::{BrokerConfig, Endpoint, ListenerName};
use klamm_metadata::ClusterImage;
use klamm_node::Task;
use klamm_security::BrokerSecurity;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, watch};
use tokio::time::sleep;

use super::acceptor::{Acceptor, Shared};
use super::limits::Limits;
use super::ports::{Listening, bind_listener, listen};
use crate::BrokerError;
use crate::services::Services;

/// The pause before stored settings that could not take effect are tried again.
const RETRY_BACKOFF: Duration = Duration::from_secs(10);

/// Dropping it ends the connections.
pub(crate) struct Listeners {
    services: Arc<Services>,
    shared: Arc<Shared>,
    limits: watch::Receiver<Arc<Limits>>,
    advertised: watch::Sender<Vec<Endpoint>>,
    /// The settings that last took effect, with the real port in place of any 0.
    config: BrokerConfig,
    open: BTreeMap<ListenerName, Listener>,
}

struct Listener {
    endpoint: Endpoint,
    /// It has the connections, which outlast a move to another address.
    acceptor: Arc<Mutex<Acceptor>>,
    /// It has the sockets. `None` during a move.
    accept_loop: Option<Task>,
}

impl Listeners {
    /// Starts to serve clients. `config` is what `listening` was bound with.
    pub(crate) fn serve(
        services: &Arc<Services>,
        config: BrokerConfig,
        listening: Listening,
        limits: watch::Receiver<Arc<Limits>>,
        advertised: watch::Sender<Vec<Endpoint>>,
    ) -> Self {
        let (services, shared) = (services.clone(), Shared::new(services));
        let mut listeners =
            Self { services, shared, limits, advertised, config, open: BTreeMap::new() };
        for (endpoint, sockets) in listening {
            listeners.accept(endpoint, sockets);
        }
        listeners
    }

    /// Applies each change of the stored settings, and then sends its image to `applied`.
    pub(crate) async fn follow(this: Arc<Mutex<Self>>, applied: watch::Sender<Arc<ClusterImage>>) {
        let services = this.lock().await.services.clone();
        let (id, cluster) = (services.id, &services.cluster);
        let (mut image, mut has_failed) = (cluster.image(), false);
        loop {
            let outcome = this.lock().await.apply(&image, has_failed).await;
            has_failed = outcome.is_err();
            if let Err(error) = outcome {
                tracing::error!("The stored settings of the listeners are not in force: {error}");
            }
            let older = image.clone();
            applied.send_replace(image);
            image = tokio::select! {
                biased;
                newer = cluster.wait_for(|it| it.broker_config_changed_since(&older, id)) => newer,
                () = sleep(RETRY_BACKOFF), if has_failed => cluster.image(),
            };
        }
    }

    /// Closes the sockets, and ends the connections.
    pub(crate) async fn close(&mut self) {
        for (_, mut listener) in std::mem::take(&mut self.open) {
            listener.stop_accepting().await;
        }
    }

    /// After a failure the listeners may be half changed, and so differ from any settings.
    async fn apply(&mut self, image: &ClusterImage, has_failed: bool) -> Result<(), BrokerError> {
        let mut config = image.configure(&self.config, Some(self.services.id));
        if config.listens_as(&self.config) && !has_failed {
            return Ok(());
        }
        let loading = config.clone();
        let security = blocking(move || BrokerSecurity::load(&loading)).await?;
        // A port may pass from one listener to another, so all are closed before any is bound.
        self.close_all_but(&config.listeners).await;
        self.services.authentication.replace(security);
        for index in 0..config.listeners.len() {
            let open = self.open.get(&config.listeners[index].listener);
            if open.is_none_or(|listener| listener.accept_loop.is_none()) {
                let sockets = bind_listener(&mut config, index).await?;
                let endpoint = config.listeners[index].clone();
                let sockets = listen(&endpoint, sockets, &config)?;
                tracing::info!("Listening on {endpoint}");
                self.accept(endpoint, sockets);
            }
        }
        self.advertised.send_replace(config.advertised_listeners.clone());
        self.config = config;
        tracing::info!("The stored settings of the listeners are in force for new connections");
        Ok(())
    }

    /// Closes the sockets at other addresses, and the connections of listeners that are gone.
    async fn close_all_but(&mut self, wanted: &[Endpoint]) {
        for listener in self.open.values_mut().filter(|it| !wanted.contains(&it.endpoint)) {
            tracing::info!("No longer listening on {}", listener.endpoint);
            listener.stop_accepting().await;
        }
        self.open.retain(|name, open| {
            wanted.iter().any(|it| it.listener == *name && it.protocol == open.endpoint.protocol)
        });
    }

    fn accept(&mut self, endpoint: Endpoint, sockets: Vec<TcpListener>) {
        let name = endpoint.listener.clone();
        let acceptor = match self.open.remove(&name) {
            Some(moved) => moved.acceptor,
            None => {
                let acceptor = Acceptor::new(self.shared.clone(), &endpoint, self.limits.clone());
                Arc::new(Mutex::new(acceptor))
            }
        };
        let running = acceptor.clone();
        let accept_loop = async move { running.lock().await.run(sockets).await };
        let accept_loop =
            self.services.node.supervisor.spawn(format!("accept loop of {name}"), accept_loop);
        self.open.insert(name, Listener { endpoint, acceptor, accept_loop: Some(accept_loop) });
    }
}

impl Listener {
    async fn stop_accepting(&mut self) {
        if let Some(accept_loop) = self.accept_loop.take() {
            accept_loop.stop().await;
        }
    }
}
