//! A connection to a listener with TLS, SASL or both.

use std::sync::Arc;

use klamm_security::ListenerSecurity;
use parking_lot::Mutex;
use tokio::net::TcpStream;

use super::buffer_pool::BufferPool;
use super::client::{Client, Sasl};
use super::closed::Closed;
use super::connection;
use super::tls::Tls;
use crate::services::Services;

/// Serves the connection until it ends, or until its client has taken too long to say who it is.
pub(super) async fn serve(
    services: &Arc<Services>,
    pool: &BufferPool,
    client: &Client,
    stream: TcpStream,
    security: &Arc<ListenerSecurity>,
) -> Closed {
    if let Some(server) = &security.sasl {
        let _ = client.sasl.set(Arc::new(Sasl {
            login: Mutex::new(server.login()),
            mechanisms: server.mechanisms().collect(),
            failure_delay: server.failure_delay,
            max_frame: server.max_frame,
        }));
    }
    let serving = async {
        let Some(tls_settings) = &security.tls else {
            return connection::serve(services, pool, client, &stream).await;
        };
        let tls = match Tls::accept(stream, tls_settings, &services.authentication).await {
            Ok(tls) => tls,
            Err(closed) => return closed,
        };
        if security.sasl.is_none() {
            match tls_settings.principal(tls.client_certificate().as_ref()) {
                Ok(principal) => client.authenticate(principal),
                Err(reason) => return Closed::Unauthenticated(reason),
            }
        }
        let closed = connection::serve(services, pool, client, &tls).await;
        tls.send_close_notify();
        closed
    };
    let login_timeout = async {
        tokio::time::sleep(security.timeout).await;
        if client.is_authenticated() {
            std::future::pending().await
        }
    };
    tokio::select! {
        biased;
        closed = serving => closed,
        () = login_timeout => Closed::Unauthenticated("klamm.authentication.timeout.ms passed".into()),
    }
}
