//! Accepts HTTP connections, within limits, and does their TLS.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures_util::future::select_all;
use hyper::Request;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use klamm_security::Principal;
use klamm_security::tls::ServerTls;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::routes;
use crate::site::Site;

const MAX_CONNECTIONS: usize = 256;
const MAX_CONNECTIONS_PER_ADDRESS: usize = 64;
/// A request's line and headers.
const MAX_HEAD: usize = 64 * 1024;
/// How long a client may take over a handshake, a head or a body, and leave a reply unread.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
/// The pause after a failed accept, in which descriptors may be freed.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// The other end of a connection. Every request has it as an extension.
#[derive(Clone)]
pub(crate) struct Remote {
    pub(crate) address: IpAddr,
    /// Whom its certificate names, if it showed one.
    pub(crate) certified: Option<Principal>,
    /// A request that outlives its connection still counts against the limits.
    _seat: Arc<Seat>,
}

pub(crate) async fn serve(sockets: Vec<TcpListener>, site: Arc<Site>) {
    let (router, seats) = (routes::router(site.clone()), Seats::default());
    loop {
        let (accepted, ..) = select_all(sockets.iter().map(|it| Box::pin(it.accept()))).await;
        let Ok((stream, address)) = accepted else {
            tokio::time::sleep(ACCEPT_BACKOFF).await;
            continue;
        };
        let address = address.ip().to_canonical();
        let Some(seat) = seats.take(address) else {
            tracing::debug!("Refusing an HTTP connection from {address}: there are too many");
            continue;
        };
        let (router, tls) = (router.clone(), site.security.tls.clone());
        tokio::spawn(async move {
            if let Err(error) = serve_connection(stream, seat, tls, router).await {
                tracing::debug!("The HTTP connection from {address} ended: {error}");
            }
        });
    }
}

type Ended = Box<dyn std::error::Error + Send + Sync>;

async fn serve_connection(
    stream: TcpStream,
    seat: Seat,
    tls: Option<ServerTls>,
    router: Router,
) -> Result<(), Ended> {
    rustix::net::sockopt::set_tcp_user_timeout(&stream, PATIENCE.as_millis() as u32)?;
    let remote = Remote { address: seat.address, certified: None, _seat: Arc::new(seat) };
    let Some(tls) = tls else { return serve_requests(stream, remote, router).await };
    let (stream, certified) = timeout(PATIENCE, shake_hands(stream, tls)).await??;
    serve_requests(stream, Remote { certified, ..remote }, router).await
}

async fn shake_hands(
    stream: TcpStream,
    tls: ServerTls,
) -> Result<(TlsStream<TcpStream>, Option<Principal>), Ended> {
    let stream = TlsAcceptor::from(tls.config()).accept(stream).await?;
    let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    let certified = certificate.map(|it| tls.principal(Some(it))).transpose()?;
    Ok((stream, certified))
}

async fn serve_requests(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    remote: Remote,
    router: Router,
) -> Result<(), Ended> {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: Request<_>| {
        request.extensions_mut().insert(remote.clone());
        router.call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD);
    Ok(builder.serve_connection(TokioIo::new(stream), service).await?)
}

/// The number of connections from each address.
#[derive(Clone, Default)]
struct Seats(Arc<Mutex<BTreeMap<IpAddr, usize>>>);

struct Seat {
    seats: Seats,
    address: IpAddr,
}

impl Seats {
    fn take(&self, address: IpAddr) -> Option<Seat> {
        let mut counts = self.0.lock();
        let is_full = counts.values().sum::<usize>() >= MAX_CONNECTIONS
            || counts.get(&address).is_some_and(|count| *count >= MAX_CONNECTIONS_PER_ADDRESS);
        (!is_full).then(|| {
            *counts.entry(address).or_default() += 1;
            Seat { seats: self.clone(), address }
        })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut counts = self.seats.0.lock();
        counts.entry(self.address).and_modify(|count| *count -= 1);
        counts.retain(|_, count| *count > 0);
    }
}
