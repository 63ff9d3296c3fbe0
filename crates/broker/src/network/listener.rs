//! Binds the configured listeners, and starts an acceptor for each.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use klamm_config::{BrokerConfig, Endpoint, ListenerName};
use klamm_node::Task;
use rustix::io::Errno;
use tokio::net::{TcpListener, TcpSocket};

use super::acceptor::{Acceptor, Shared};
use super::limits::LimitsUpdater;
use crate::BrokerError;
use crate::services::Services;

/// Sockets that are bound and still refuse connections, so that a health check which only
/// connects does not pass while the broker waits for ZooKeeper or recovers its logs.
pub(crate) struct Ports(Vec<(Endpoint, TcpSocket)>);

pub(crate) struct Listeners(BTreeMap<ListenerName, Vec<TcpListener>>);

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
        let mut listeners = BTreeMap::<_, Vec<_>>::new();
        for (endpoint, socket) in self.0 {
            match socket.listen(config.socket_listen_backlog_size) {
                Ok(socket) => listeners.entry(endpoint.listener).or_default().push(socket),
                Err(source) => return Err(BrokerError::Bind(endpoint, source)),
            }
        }
        Ok(Listeners(listeners))
    }
}

impl Listeners {
    /// Starts the tasks that serve clients. Dropping them ends the connections.
    pub(crate) fn serve(self, services: &Arc<Services>, limits: LimitsUpdater) -> Vec<Task> {
        let (supervisor, mut tasks) = (&services.node.supervisor, Vec::new());
        // A simulated broker has no sockets.
        if self.0.is_empty() {
            return tasks;
        }
        let shared = Shared::new(services);
        for (listener, sockets) in self.0 {
            let name = format!("accept loop of {listener}");
            let acceptor = Acceptor::new(shared.clone(), listener, sockets, limits.subscribe());
            tasks.push(supervisor.spawn(name, acceptor.run()));
        }
        tasks.push(supervisor.spawn("connection limits", limits.run(services.cluster.clone())));
        tasks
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
        klamm_tcp::look_up(&endpoint.host, 0).await?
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
