//! Where an issuer's keys or tokens come from. Every call blocks.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::jaas::Module;
use crate::tls::store::{self, Store};

const TIMEOUT: Duration = Duration::from_secs(5);

pub(super) enum Endpoint {
    File(PathBuf),
    Web { url: String, agent: Agent },
}

impl Endpoint {
    /// As in Kafka, the login module's `ssl.truststore.*` options say whom to trust for HTTPS.
    pub(super) fn new(url: Option<&str>, module: Option<&Module>) -> Result<Self, String> {
        let url = url.unwrap_or_default();
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        let trusted = match scheme.to_lowercase().as_str() {
            "file" => {
                let path = percent_decode_str(rest.strip_prefix("//").unwrap_or(rest));
                return Ok(Self::File(path.decode_utf8_lossy().as_ref().into()));
            }
            "http" => Vec::new(),
            "https" => store::trusted(module.and_then(trust_store))?,
            _ => return Err("A file:, http: or https: URL is needed".into()),
        };
        let trusted: Vec<_> =
            trusted.iter().map(|it| Certificate::from_der(it).to_owned()).collect();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&trusted))
            .unversioned_rustls_crypto_provider(Arc::new(crate::tls::provider()));
        let agent = Agent::config_builder()
            .tls_config(tls.build())
            .https_only(!trusted.is_empty())
            .proxy(None)
            .timeout_global(Some(TIMEOUT))
            .max_idle_connections(0);
        Ok(Self::Web { url: url.into(), agent: agent.build().into() })
    }

    pub(super) fn path(&self) -> Option<PathBuf> {
        if let Self::File(path) = self { Some(path.clone()) } else { None }
    }

    pub(super) fn get(&self) -> Result<String, String> {
        match self {
            Self::File(path) => fs::read_to_string(path).map_err(|error| error.to_string()),
            Self::Web { url, agent } => (agent.get(url).call())
                .and_then(|mut response| response.body_mut().read_to_string())
                .map_err(|error| error.to_string()),
        }
    }
}

fn trust_store(module: &Module) -> Option<Store<'_>> {
    Some(Store {
        path: Path::new(module.option("ssl.truststore.location")?),
        is_pem: module
            .option("ssl.truststore.type")
            .is_some_and(|it| it.eq_ignore_ascii_case("PEM")),
        password: module.option("ssl.truststore.password"),
    })
}
