//! Binds the configured listeners, and accepts their connections.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use klamm_config::{BrokerConfig, Endpoint, ListenerName};
use klamm_protocol::FrameError;
use rustix::io::Errno;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::census::{Census, Seat};
use super::connection::{self, Client, Closed};
use super::inbound::BufferPool;
use super::secured;
use crate::BrokerError;
use crate::services::Services;

/// The pause after a failed accept, in which descriptors may be freed.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// Refused connections are logged at most this often.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// Sockets that are bound and still refuse connections, so that a health check which only
/// connects does not pass while the broker waits for ZooKeeper or recovers its logs.
pub(crate) struct Ports(Vec<(Endpoint, TcpSocket)>);

pub(crate) struct Listeners(Vec<(ListenerName, TcpListener)>);

impl Ports {
    /// Binds every listener, and replaces each port 0 in `config` by the port that it got.
    pub(crate) async fn bind(config: &mut BrokerConfig) -> Result<Self, BrokerError> {
        let mut bound = Vec::new();
        for mut endpoint in std::mem::take(&mut config.listeners) {
            let sockets = bind_endpoint(&mut endpoint, config).await;
            let sockets = sockets.map_err(|source| BrokerError::Bind(endpoint.clone(), source))?;
            bound.extend(sockets.into_iter().map(|socket| (endpoint.clone(), socket)));
            for advertised in &mut config.advertised_listeners {
                if advertised.listener == endpoint.listener && advertised.port == 0 {
                    advertised.port = endpoint.port;
                }
            }
            config.listeners.push(endpoint);
        }
        Ok(Self(bound))
    }

    /// Clients that connect from now on wait for [`Listeners::serve`].
    pub(crate) fn listen(self, config: &BrokerConfig) -> Result<Listeners, BrokerError> {
        let listening = self.0.into_iter().map(|(endpoint, socket)| {
            match socket.listen(config.socket_listen_backlog_size) {
                Ok(socket) => Ok((endpoint.listener, socket)),
                Err(source) => Err(BrokerError::Bind(endpoint, source)),
            }
        });
        listening.collect::<Result<_, _>>().map(Listeners)
    }
}

impl Listeners {
    /// Serves clients. Dropping the future ends their connections.
    pub(crate) async fn serve(mut self, services: Arc<Services>) {
        if self.0.is_empty() {
            return;
        }
        let pool = Arc::new(BufferPool::default());
        let mut connections = JoinSet::new();
        let (census, mut quiet_until) =
            (Census::new(services.replicas.dirs().clone()), Instant::now());
        loop {
            tokio::select! {
                biased;
                Some(_) = connections.join_next() => {}
                (client, stream) = self.accept() => match census.admit(&client, &services.config()) {
                    Ok(seat) => {
                        let (services, pool) = (services.clone(), pool.clone());
                        connections.spawn(serve_client(services, pool, client, stream, seat));
                    }
                    Err(limit) if Instant::now() >= quiet_until => {
                        tracing::warn!("Refusing {} and others: {limit} is reached", client.address);
                        quiet_until = Instant::now() + WARNING_INTERVAL;
                    }
                    Err(_) => {}
                },
            }
        }
    }

    async fn accept(&mut self) -> (Client, TcpStream) {
        let mut has_warned = false;
        loop {
            let sockets = self.0.iter().map(|(_, socket)| Box::pin(socket.accept()));
            let (accepted, index, _) = select_all(sockets).await;
            let listener = self.0[index].0.clone();
            // It goes last, so that a flood at one listener does not shut the others.
            self.0.rotate_left(index + 1);
            match accepted {
                Ok((stream, address)) => return (Client::new(address, listener), stream),
                Err(error) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!("Listener {listener} cannot accept a connection: {error}");
                    }
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            }
        }
    }
}

async fn serve_client(
    services: Arc<Services>,
    pool: Arc<BufferPool>,
    client: Client,
    stream: TcpStream,
    _seat: Seat,
) {
    let address = client.address;
    let closed = match services.authentication.of(&client.listener) {
        None => connection::serve(&services, &pool, &client, &stream).await,
        // Boxed, or every plain connection would be as large as a secured one.
        Some(security) => {
            Box::pin(secured::serve(&services, &pool, &client, stream, security)).await
        }
    };
    match closed {
        Closed::Frame(error @ FrameError::Unencodable(_)) => {
            tracing::error!("Closed the connection from {address}: {error}. This is a bug");
        }
        Closed::Frame(_) | Closed::Unauthenticated(_) | Closed::HeldMemory => {
            tracing::info!("Closed the connection from {address}: {closed}")
        }
        closed => {
            let user = client.principal().name();
            tracing::debug!("The connection of {user:?} from {address} ended: {closed}");
        }
    }
}

/// Binds each address of the endpoint's host that this machine has, so that `localhost` works
/// whether a client takes it for IPv4 or for IPv6.
pub async fn bind_endpoint(
    endpoint: &mut Endpoint,
    config: &BrokerConfig,
) -> io::Result<Vec<TcpSocket>> {
    let mut addresses: Vec<SocketAddr> = if endpoint.host.is_empty() {
        vec![(Ipv4Addr::UNSPECIFIED, 0).into(), (Ipv6Addr::UNSPECIFIED, 0).into()]
    } else {
        tokio::net::lookup_host((endpoint.host.as_str(), 0)).await?.collect()
    };
    addresses.sort_unstable();
    addresses.dedup();
    let v6_only = addresses.len() > 1;
    let mut sockets = Vec::new();
    let mut absent = io::ErrorKind::AddrNotAvailable.into();
    for mut address in addresses {
        address.set_port(endpoint.port);
        match bind(address, v6_only, config) {
            Ok(socket) => {
                endpoint.port = socket.local_addr()?.port();
                sockets.push(socket);
            }
            Err(error) => match Errno::from_io_error(&error) {
                Some(Errno::ADDRNOTAVAIL | Errno::AFNOSUPPORT) => absent = error,
                _ => return Err(error),
            },
        }
    }
    if sockets.is_empty() { Err(absent) } else { Ok(sockets) }
}

/// Accepted sockets inherit the options that are set here.
fn bind(address: SocketAddr, v6_only: bool, config: &BrokerConfig) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    if address.is_ipv6() {
        rustix::net::sockopt::set_ipv6_v6only(&socket, v6_only)?;
    }
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.set_keepalive(true)?;
    if let Some(size) = config.socket_send_buffer_bytes {
        socket.set_send_buffer_size(size)?;
    }
    if let Some(size) = config.socket_receive_buffer_bytes {
        socket.set_recv_buffer_size(size)?;
    }
    socket.bind(address)?;
    Ok(socket)
}
