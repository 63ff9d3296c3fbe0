//! Binds the sockets of listeners.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use klamm_config::{BrokerConfig, Endpoint};
use rustix::io::Errno;
use tokio::net::{TcpListener, TcpSocket};

use crate::BrokerError;

/// Sockets that are bound and still refuse connections, so that a health check which only
/// connects does not pass while the broker waits for ZooKeeper or recovers its logs.
#[derive(Default)]
pub(crate) struct Ports(Vec<(Endpoint, Vec<TcpSocket>)>);

/// Each listener, with a socket for each address of its host.
pub(crate) type Listening = Vec<(Endpoint, Vec<TcpListener>)>;

impl Ports {
    /// Has exactly the listeners of `config` bound, and replaces each port 0 there by the real one.
    pub(crate) async fn bind(&mut self, config: &mut BrokerConfig) -> Result<(), BrokerError> {
        self.0.retain(|(endpoint, _)| config.listeners.contains(endpoint));
        for index in 0..config.listeners.len() {
            if !self.0.iter().any(|(bound, _)| *bound == config.listeners[index]) {
                let sockets = bind_listener(config, index).await?;
                self.0.push((config.listeners[index].clone(), sockets));
            }
        }
        Ok(())
    }

    /// Clients that connect from now on wait to be accepted.
    pub(crate) fn listen(self, config: &BrokerConfig) -> Result<Listening, BrokerError> {
        let listening = self.0.into_iter().map(|(endpoint, sockets)| {
            let sockets = listen(&endpoint, sockets, config)?;
            Ok((endpoint, sockets))
        });
        listening.collect()
    }
}

/// Checks that the listeners which `new` adds or moves can be bound.
pub(crate) async fn check_bindable(
    old: &BrokerConfig,
    new: &BrokerConfig,
) -> Result<(), BrokerError> {
    for (index, endpoint) in new.listeners.iter().enumerate() {
        if old.listeners.contains(endpoint) {
            continue;
        }
        let mut trial = new.clone();
        // This broker holds that port until the change is made, so only the host can be tried.
        if old.listeners.iter().any(|running| running.port == endpoint.port) {
            trial.listeners[index].port = 0;
        }
        bind_listener(&mut trial, index).await?;
    }
    Ok(())
}

/// Binds the listener at `index` in `config`, and replaces its port 0 there by the real one.
pub(super) async fn bind_listener(
    config: &mut BrokerConfig,
    index: usize,
) -> Result<Vec<TcpSocket>, BrokerError> {
    let mut endpoint = config.listeners[index].clone();
    let on_its_port = config.listeners.iter().filter(|other| other.port == endpoint.port);
    let shares_port = endpoint.port != 0 && on_its_port.count() > 1;
    let bound = async {
        // As in Java, either family's wildcard takes both, unless another listener has the other.
        let addresses = match endpoint.host.parse::<IpAddr>() {
            Ok(address) if address.is_unspecified() && !shares_port => addresses_of("").await?,
            _ => addresses_of(&endpoint.host).await?,
        };
        bind_all(&addresses, &mut endpoint.port, shares_port, config)
    };
    let sockets = bound.await.map_err(|source| BrokerError::Bind(endpoint.clone(), source))?;
    config.listeners[index] = endpoint.clone();
    for advertised in &mut config.advertised_listeners {
        advertised.take_port_from(std::slice::from_ref(&endpoint));
    }
    Ok(sockets)
}

pub(super) fn listen(
    endpoint: &Endpoint,
    sockets: Vec<TcpSocket>,
    config: &BrokerConfig,
) -> Result<Vec<TcpListener>, BrokerError> {
    let sockets = sockets.into_iter().map(|it| it.listen(config.socket_listen_backlog_size));
    sockets.collect::<io::Result<_>>().map_err(|source| BrokerError::Bind(endpoint.clone(), source))
}

/// Binds each address of the endpoint's host, and replaces its port 0 by the real one.
pub async fn bind_endpoint(
    endpoint: &mut Endpoint,
    config: &BrokerConfig,
) -> io::Result<Vec<TcpSocket>> {
    bind_all(&addresses_of(&endpoint.host).await?, &mut endpoint.port, false, config)
}

/// All of them, so that `localhost` works whether a client takes it for IPv4 or for IPv6.
async fn addresses_of(host: &str) -> io::Result<Vec<SocketAddr>> {
    if host.is_empty() {
        return Ok(vec![(Ipv4Addr::UNSPECIFIED, 0).into(), (Ipv6Addr::UNSPECIFIED, 0).into()]);
    }
    let mut addresses = klamm_tcp::look_up(host, 0).await?;
    addresses.sort_unstable();
    addresses.dedup();
    Ok(addresses)
}

/// Binds those of the addresses that this machine has.
fn bind_all(
    addresses: &[SocketAddr],
    port: &mut u16,
    shares_port: bool,
    config: &BrokerConfig,
) -> io::Result<Vec<TcpSocket>> {
    let v6_only = shares_port || addresses.len() > 1;
    let mut sockets = Vec::new();
    let mut absent = io::ErrorKind::AddrNotAvailable.into();
    for mut address in addresses.iter().copied() {
        address.set_port(*port);
        match bind(address, v6_only, config) {
            Ok(socket) => {
                *port = socket.local_addr()?.port();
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
