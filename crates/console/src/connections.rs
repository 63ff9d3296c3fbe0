//! Accepts HTTP connections, within limits, and does their TLS.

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
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::limits::{CLIENT_TIMEOUT, ConnectionCounts, ConnectionPermit};
use crate::remote::Remote;
use crate::routes;
use crate::site::Site;

/// A request's line and headers.
const MAX_HEAD: usize = 64 * 1024;
/// The pause after a failed accept, in which descriptors may be freed.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

pub(crate) async fn serve(sockets: Vec<TcpListener>, site: Arc<Site>) {
    let (router, counts) = (routes::router(site.clone()), ConnectionCounts::default());
    loop {
        let (accepted, ..) = select_all(sockets.iter().map(|it| Box::pin(it.accept()))).await;
        let Ok((stream, address)) = accepted else {
            tokio::time::sleep(ACCEPT_BACKOFF).await;
            continue;
        };
        let address = address.ip().to_canonical();
        let Some(permit) = counts.take(address) else {
            tracing::debug!("Refusing an HTTP connection from {address}: there are too many");
            continue;
        };
        let (router, tls) = (router.clone(), site.security.tls.clone());
        tokio::spawn(async move {
            if let Err(error) = serve_connection(stream, permit, tls, router).await {
                tracing::debug!("The HTTP connection from {address} ended: {error}");
            }
        });
    }
}

type ConnectionError = Box<dyn std::error::Error + Send + Sync>;

async fn serve_connection(
    stream: TcpStream,
    permit: ConnectionPermit,
    tls: Option<ServerTls>,
    router: Router,
) -> Result<(), ConnectionError> {
    rustix::net::sockopt::set_tcp_user_timeout(&stream, CLIENT_TIMEOUT.as_millis() as u32)?;
    let mut remote = Remote::new(permit);
    let Some(tls) = tls else { return serve_requests(stream, remote, router).await };
    let (stream, certified) = timeout(CLIENT_TIMEOUT, shake_hands(stream, tls)).await??;
    remote.certified = certified;
    serve_requests(stream, remote, router).await
}

async fn shake_hands(
    stream: TcpStream,
    tls: ServerTls,
) -> Result<(TlsStream<TcpStream>, Option<Principal>), ConnectionError> {
    let stream = TlsAcceptor::from(tls.config()).accept(stream).await?;
    let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    let certified = certificate.map(|it| tls.principal(Some(it))).transpose()?;
    Ok((stream, certified))
}

async fn serve_requests(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    remote: Remote,
    router: Router,
) -> Result<(), ConnectionError> {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: Request<_>| {
        request.extensions_mut().insert(remote.clone());
        router.call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(CLIENT_TIMEOUT).max_buf_size(MAX_HEAD);
    Ok(builder.serve_connection(TokioIo::new(stream), service).await?)
}
