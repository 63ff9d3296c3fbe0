//! The limits on connections that are in force, from the broker's settings and the stored quotas.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::{BrokerConfig, ConfigError, Host, ListenerLimits, ListenerName};
use klamm_metadata::{Cluster, ClusterImage, EntityName};
use klamm_protocol::BrokerId;
use tokio::sync::watch;

use super::host_names::HostAddresses;

/// The pause before a running broker looks up a host name again that did not resolve.
const RESOLVE_BACKOFF: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ListenerRole {
    Clients,
    /// The inter-broker listener, unless it is the only one. It is exempt from the broker-wide
    /// `max.connections` and `max.connection.creation.rate`.
    InterBroker,
}

/// The limits at one moment, with every host name replaced by its addresses.
pub(crate) struct Limits {
    pub(super) max_connections: usize,
    pub(super) max_connection_creation_rate: usize,
    by_listener: BTreeMap<ListenerName, ListenerLimits>,
    /// The listener that has the role [`ListenerRole::InterBroker`].
    inter_broker: Option<ListenerName>,
    max_connections_per_ip: usize,
    max_connections_by_address: HashMap<IpAddr, usize>,
    default_address_rate: Option<f64>,
    rate_by_address: HashMap<IpAddr, f64>,
}

impl Limits {
    fn new(settings: &LimitSettings, addresses: &HostAddresses) -> Self {
        let config = &settings.config;
        let listeners = config.listeners.iter().map(|endpoint| &endpoint.listener);
        Self {
            max_connections: config.max_connections,
            max_connection_creation_rate: config.max_connection_creation_rate,
            by_listener: listeners
                .map(|name| (name.clone(), config.listener_limits(name)))
                .collect(),
            inter_broker: (config.listeners.len() > 1)
                .then(|| config.inter_broker_listener.clone()),
            max_connections_per_ip: config.max_connections_per_ip,
            max_connections_by_address: addresses.by_address(settings.overrides()),
            default_address_rate: settings.default_address_rate,
            rate_by_address: addresses.by_address(&settings.rate_by_host),
        }
    }

    /// A listener that is being added or removed may be unknown here for a moment.
    pub(super) fn of_listener(&self, listener: &ListenerName) -> ListenerLimits {
        self.by_listener.get(listener).copied().unwrap_or_default()
    }

    pub(super) fn role_of(&self, listener: &ListenerName) -> ListenerRole {
        if self.inter_broker.as_ref() == Some(listener) {
            ListenerRole::InterBroker
        } else {
            ListenerRole::Clients
        }
    }

    pub(super) fn max_connections_from(&self, address: IpAddr) -> usize {
        let own = self.max_connections_by_address.get(&address);
        own.copied().unwrap_or(self.max_connections_per_ip)
    }

    /// The address's quota `connection_creation_rate`.
    pub(super) fn creation_rate_from(&self, address: IpAddr) -> Option<f64> {
        self.rate_by_address.get(&address).copied().or(self.default_address_rate)
    }
}

/// The limits as the operator gave them.
struct LimitSettings {
    config: BrokerConfig,
    default_address_rate: Option<f64>,
    rate_by_host: BTreeMap<Host, f64>,
}

impl LimitSettings {
    fn read(config: &BrokerConfig, image: &ClusterImage, id: BrokerId) -> Self {
        let (mut default_address_rate, mut rate_by_host) = (None, BTreeMap::new());
        for (entity, rate) in image.connection_creation_rates() {
            match entity {
                EntityName::Default => default_address_rate = Some(rate),
                EntityName::Given(text) => {
                    // A znode whose name is malformed is reported as a name that does not resolve.
                    let host = Host::parse(text).unwrap_or_else(|| Host::Name(text.to_string()));
                    rate_by_host.insert(host, rate);
                }
            }
        }
        Self { config: image.configure(config, Some(id)), default_address_rate, rate_by_host }
    }

    fn overrides(&self) -> &BTreeMap<Host, usize> {
        self.config.max_connections_per_ip_overrides.by_host()
    }

    fn host_names(&self) -> BTreeSet<String> {
        let hosts = self.overrides().keys().chain(self.rate_by_host.keys());
        hosts.filter_map(Host::name).map(String::from).collect()
    }
}

/// Keeps the limits equal to what is stored, and gives them to the listeners.
pub(crate) struct LimitsUpdater {
    id: BrokerId,
    /// The image that `settings` is true of.
    image: Arc<ClusterImage>,
    settings: LimitSettings,
    addresses: HostAddresses,
    /// The host names that the operator has let the broker start without.
    unresolved: BTreeSet<String>,
    limits: watch::Sender<Arc<Limits>>,
}

impl LimitsUpdater {
    /// Fails if a limit is for a host name that does not resolve.
    pub(crate) async fn load(
        config: &BrokerConfig,
        cluster: &Cluster,
        id: BrokerId,
    ) -> Result<Self, ConfigError> {
        let image = cluster.image();
        let settings = LimitSettings::read(config, &image, id);
        let mut addresses = HostAddresses::default();
        let unresolved = addresses.resolve(settings.host_names()).await;
        unresolved.iter().try_for_each(|name| settings.config.check_unresolved_host(name))?;
        let limits = watch::Sender::new(Arc::new(Limits::new(&settings, &addresses)));
        Ok(Self { id, image, settings, addresses, unresolved, limits })
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Arc<Limits>> {
        self.limits.subscribe()
    }

    /// Applies each change at once, and then looks the host names up again. A slow lookup does not
    /// hold back the next change.
    pub(crate) async fn run(self, cluster: Cluster) {
        let Self { id, mut image, mut settings, mut addresses, mut unresolved, limits } = self;
        loop {
            tokio::select! {
                biased;
                () = wait_for_change(&cluster, &mut image, id) => {}
                never = resolve_names(unresolved, &settings, &mut addresses, &limits) => match never {},
            }
            settings = LimitSettings::read(&settings.config, &image, id);
            unresolved = settings.host_names();
            addresses.forget_all_but(&unresolved);
            limits.send_replace(Arc::new(Limits::new(&settings, &addresses)));
        }
    }
}

/// Moves `image` on until the broker's stored settings or the quotas of addresses differ.
async fn wait_for_change(cluster: &Cluster, image: &mut Arc<ClusterImage>, id: BrokerId) {
    let mut images = cluster.watch();
    loop {
        let older = std::mem::replace(image, images.borrow_and_update().clone());
        if image.broker_config_changed_since(&older, id)
            || image.connection_creation_rates().ne(older.connection_creation_rates())
        {
            return;
        }
        drop(older);
        images.changed().await.expect("the cluster keeps the sender of its images");
    }
}

/// Looks up the host names until all have resolved, and updates `limits` after each attempt.
async fn resolve_names(
    mut unresolved: BTreeSet<String>,
    settings: &LimitSettings,
    addresses: &mut HostAddresses,
    limits: &watch::Sender<Arc<Limits>>,
) -> Infallible {
    while !unresolved.is_empty() {
        unresolved = addresses.resolve(unresolved).await;
        limits.send_replace(Arc::new(Limits::new(settings, addresses)));
        if !unresolved.is_empty() {
            tracing::error!(
                "The host names {unresolved:?} do not resolve, so their limits may not apply: \
                 correct max.connections.per.ip.overrides or the quota connection_creation_rate"
            );
            tokio::time::sleep(RESOLVE_BACKOFF).await;
        }
    }
    std::future::pending().await
}
