//! The generator's connection to a broker.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::protocol::Request;
use klamm_protocol::ErrorCode;
use klamm_protocol::frame::decode_response;
use klamm_protocol::messages::ApiVersionsRequest;
use rustls::crypto::ring;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::error::Result;
use crate::frames::{Connection, encode};

pub(crate) const API_VERSIONS_VERSION: i16 = 0;
/// The Java client's `retry.backoff.ms`.
const BACKOFF: Duration = Duration::from_millis(100);
const MAX_RETRIES: usize = 600;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(crate) struct BrokerConnection(Connection<Box<dyn Stream>>);

impl BrokerConnection {
    /// Returns once the broker has answered ApiVersions, and so has paid for the connection.
    pub(crate) async fn open(address: SocketAddr, tls: Option<&TlsConnector>) -> Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let mut link = Self(Connection::new(match tls {
            Some(tls) => Box::new(tls.connect(address.ip().into(), socket).await?),
            None => Box::new(socket),
        }));
        let request = ApiVersionsRequest::default();
        link.call(&request, API_VERSIONS_VERSION, |reply| Ok(reply.error_code)).await?;
        Ok(link)
    }

    pub(crate) async fn send(&mut self, frame: &[u8]) -> Result<()> {
        self.0.socket.write_all(frame).await?;
        Ok(self.0.socket.flush().await?)
    }

    pub(crate) async fn receive(&mut self) -> Result<Bytes> {
        Ok(self.0.receive().await?.ok_or("the broker closed the connection")?)
    }

    /// A reply whose `code` is no error. As a client does, it waits for a coordinator that is busy.
    pub(crate) async fn call<R: Request>(
        &mut self,
        request: &R,
        version: i16,
        code: fn(&R::Response) -> Result<i16>,
    ) -> Result<R::Response> {
        let frame = encode(request, version)?;
        let mut retries = 0;
        loop {
            self.send(&frame).await?;
            let (_, reply) = decode_response::<R>(self.receive().await?, version)?;
            let code = code(&reply)?;
            if retries == MAX_RETRIES || !ErrorCode::try_from_code(code).is_some_and(passes) {
                return check_code(code).map(|()| reply);
            }
            retries += 1;
            tokio::time::sleep(BACKOFF).await;
        }
    }
}

fn passes(error: ErrorCode) -> bool {
    matches!(
        error,
        ErrorCode::CoordinatorNotAvailable
            | ErrorCode::CoordinatorLoadInProgress
            | ErrorCode::NotCoordinator
            | ErrorCode::ConcurrentTransactions
    )
}

pub(crate) fn check_code(code: i16) -> Result<()> {
    match ErrorCode::try_from_code(code) {
        Some(error) => Err(format!("the broker answered {error:?}").into()),
        None => Ok(()),
    }
}

/// Trusts one certificate, and offers only the Java client's first choice of cipher suite.
pub(crate) fn tls(certificate: &Path) -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(certificate)?)?;
    #[expect(deprecated, reason = "the broker uses ring too")]
    let mut provider = ring::default_provider();
    provider.cipher_suites = vec![ring::cipher_suite::TLS13_AES_256_GCM_SHA384];
    let config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}
