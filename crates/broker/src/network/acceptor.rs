//! Accepts one listener's connections, within the limits, and starts a task for each.
//!
//! A new connection meets the limits in this order:
//!
//! 1. At its own `max.connections`, the listener accepts nothing, and clients wait in the backlog.
//! 2. A connection beyond its address's `connection_creation_rate` is closed after a delay.
//! 3. Beyond a `max.connection.creation.rate`, the listener pauses before it serves the connection.
//! 4. A connection beyond one of the broker's [counts](ConnectionCounts) is closed at once.

use std::fmt::Arguments;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use klamm_config::{Endpoint, ListenerName, SecurityProtocol};
use klamm_metadata::history::{Entry, Series};
use klamm_security::ListenerSecurity;
use klamm_security::quota::{ConnectionRates, ConnectionsTo};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::buffer_pool::BufferPool;
use super::client::Client;
use super::closed::Closed;
use super::connection;
use super::counts::{ConnectionCounts, CountedConnection};
use super::limits::{Limits, ListenerRole};
use super::secured;
use crate::services::Services;

/// The pause after a failed accept, in which descriptors may be freed.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// A listener logs each kind of warning at most this often.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// The default of `max.connection.creation.rate`, which no client can reach.
const UNLIMITED_RATE: usize = i32::MAX as usize;

/// What the listeners of one broker share.
pub(super) struct Shared {
    services: Arc<Services>,
    buffers: BufferPool,
    counts: Arc<ConnectionCounts>,
    rates: ConnectionRates,
}

impl Shared {
    pub(super) fn new(services: &Arc<Services>) -> Arc<Self> {
        Arc::new(Self {
            services: services.clone(),
            buffers: BufferPool::default(),
            counts: ConnectionCounts::new(services.replicas.dirs().clone()),
            rates: ConnectionRates::new(&services.config()),
        })
    }
}

pub(super) struct Acceptor {
    shared: Arc<Shared>,
    listener: ListenerName,
    protocol: SecurityProtocol,
    limits: watch::Receiver<Arc<Limits>>,
    connections: JoinSet<()>,
    /// Connections beyond their address's quota, which wait to be closed.
    throttled: JoinSet<()>,
    limit_warning: RareWarning,
    failure_warning: RareWarning,
}

impl Acceptor {
    pub(super) fn new(
        shared: Arc<Shared>,
        endpoint: &Endpoint,
        limits: watch::Receiver<Arc<Limits>>,
    ) -> Self {
        Self {
            shared,
            listener: endpoint.listener.clone(),
            protocol: endpoint.protocol,
            limits,
            connections: JoinSet::new(),
            throttled: JoinSet::new(),
            limit_warning: RareWarning::default(),
            failure_warning: RareWarning::default(),
        }
    }

    /// Serves the clients of these sockets. Their connections last until the acceptor is dropped.
    pub(super) async fn run(&mut self, mut sockets: Vec<TcpListener>) {
        loop {
            let has_room = self.has_room();
            tokio::select! {
                biased;
                Some(_) = self.connections.join_next() => {}
                Some(_) = self.throttled.join_next() => {}
                Ok(()) = self.limits.changed() => {}
                accepted = accept(&mut sockets), if has_room => match accepted {
                    Ok((stream, address)) => self.admit(stream, address).await,
                    Err(error) => {
                        let listener = &self.listener;
                        self.failure_warning.log(format_args!(
                            "Listener {listener} cannot accept a connection: {error}"
                        ));
                        sleep(ACCEPT_BACKOFF).await;
                    }
                },
                // The broker is stopping, since the limits are no longer updated.
                else => std::future::pending().await,
            }
        }
    }

    fn role(&self) -> ListenerRole {
        self.limits.borrow().role_of(&self.listener)
    }

    fn has_room(&mut self) -> bool {
        let listener = &self.listener;
        let limit = self.limits.borrow_and_update().of_listener(listener).max_connections;
        let is_full = limit.is_some_and(|limit| self.connections.len() >= limit);
        if is_full {
            self.limit_warning.log(format_args!(
                "New connections to listener {listener} wait: its max.connections is reached"
            ));
        }
        !is_full
    }

    async fn admit(&mut self, stream: TcpStream, address: SocketAddr) {
        let ip = address.ip().to_canonical();
        let quota = self.limits.borrow().creation_rate_from(ip);
        if let Some(per_second) = quota
            && let Err(delay) = self.shared.rates.admit(ip, per_second, Instant::now())
        {
            self.warn_of_refusal(address, "the quota connection_creation_rate");
            return self.close_after(delay, stream);
        }
        self.keep_to_creation_rates().await;
        let security = self.shared.services.authentication.of(&self.listener);
        assert!(
            security.is_some() || self.protocol == SecurityProtocol::Plaintext,
            "a listener is closed before its demands are dropped"
        );
        let role = self.role();
        let counted = self.shared.counts.add(ip, role, &self.limits.borrow());
        match counted {
            Ok(counted) => {
                let client = Client::new(address, self.listener.clone());
                let shared = self.shared.clone();
                self.connections.spawn(serve_client(shared, client, stream, security, counted));
            }
            Err(limit) => self.warn_of_refusal(address, limit),
        }
    }

    /// The delay keeps a client that reconnects at once from spinning. It is skipped when too many
    /// descriptors are held that way.
    fn close_after(&mut self, delay: Duration, stream: TcpStream) {
        if self.throttled.len() < self.shared.counts.max_throttled() {
            self.throttled.spawn(async move {
                sleep(delay).await;
                drop(stream);
            });
        }
    }

    /// Counts a connection towards the broker's rate and the listener's, and waits until both allow
    /// it or one of them is altered.
    async fn keep_to_creation_rates(&mut self) {
        let (listener, role) = (&self.listener, self.role());
        let rates_in = |limits: &Limits| {
            let of_broker = match role {
                ListenerRole::Clients => limits.max_connection_creation_rate,
                ListenerRole::InterBroker => UNLIMITED_RATE,
            };
            let of_listener = limits.of_listener(listener).max_connection_creation_rate;
            [of_broker, of_listener.unwrap_or(UNLIMITED_RATE)]
        };
        let rates = rates_in(&self.limits.borrow());
        let targets = [ConnectionsTo::Broker, ConnectionsTo::Listener(listener.clone())];
        let mut delay = Duration::ZERO;
        for (target, rate) in targets.into_iter().zip(rates) {
            if rate < UNLIMITED_RATE {
                delay = delay.max(self.shared.rates.record(target, rate as f64, Instant::now()));
            }
        }
        if !delay.is_zero() {
            self.limit_warning.log(format_args!(
                "New connections to listener {listener} wait: max.connection.creation.rate is reached"
            ));
            let _ = timeout(delay, self.limits.wait_for(|limits| rates_in(limits) != rates)).await;
        }
    }

    fn warn_of_refusal(&mut self, address: SocketAddr, limit: &str) {
        self.limit_warning.log(format_args!("Refusing {address} and others: {limit} is reached"));
    }
}

async fn accept(sockets: &mut [TcpListener]) -> io::Result<(TcpStream, SocketAddr)> {
    let accepts = sockets.iter().map(|socket| Box::pin(socket.accept()));
    let (accepted, index, _) = select_all(accepts).await;
    // That socket is now polled last, so that a flood at one address does not starve the others.
    sockets.rotate_left(index + 1);
    accepted
}

async fn serve_client(
    shared: Arc<Shared>,
    client: Client,
    stream: TcpStream,
    security: Option<Arc<ListenerSecurity>>,
    _counted: CountedConnection,
) {
    let Shared { services, buffers, .. } = &*shared;
    let closed = match &security {
        None => connection::serve(services, buffers, &client, &stream).await,
        // Boxed, or every plain connection would be as large as a secured one.
        Some(security) => {
            Box::pin(secured::serve(services, buffers, &client, stream, security)).await
        }
    };
    if let Closed::Unauthenticated(reason) = &closed {
        services.node.recorder.record_or_count(Series::Refusals, || Entry {
            actor: Some(client.actor("")),
            outcome: "failed".into(),
            ..Entry::new(format!("Log in to the listener {}: {reason}", client.listener))
        });
    }
    services.closed_log.log(&client, &closed);
}

/// A warning that is logged at most once in each [`WARNING_INTERVAL`].
#[derive(Default)]
struct RareWarning {
    last_logged: Option<Instant>,
}

impl RareWarning {
    fn log(&mut self, message: Arguments<'_>) {
        if self.last_logged.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            tracing::warn!("{message}");
            self.last_logged = Some(Instant::now());
        }
    }
}
