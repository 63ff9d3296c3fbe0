//! The client that a tool's settings describe.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use klamm_client::{Client, Connections, Options};
use klamm_config::{AuthConfig, Endpoint, SecurityProtocol, tool_jvm_variables};
use klamm_peer::{Network, SecuredNetwork, Stream, Tcp};
use klamm_protocol::SystemClock;
use klamm_security::PeerSecurity;
use parking_lot::Mutex;

use super::settings::{ToolSettings, invalid};
use crate::result::CliResult;

impl ToolSettings {
    /// `bootstrap` wins over `bootstrap.servers`. This reads key stores, and connects to nothing yet.
    pub(super) fn into_client(
        mut self,
        bootstrap: Option<&str>,
        client_id: &str,
    ) -> CliResult<Client> {
        self.set("bootstrap.servers", bootstrap);
        let servers = self.text("bootstrap.servers").unwrap_or_default();
        let servers = servers.split(',').filter(|server| !server.trim().is_empty());
        let bootstrap: Vec<_> = servers.map(str::parse).collect::<Result<_, String>>()?;
        if bootstrap.is_empty() {
            return Err("--bootstrap-server must be specified".into());
        }
        let client_id = self.text("client.id").map_or(client_id.into(), |id| id.trim().to_owned());
        let request_timeout = self.millis("request.timeout.ms", 30_000)?;
        let patience = self.millis("default.api.timeout.ms", 60_000)?;
        let (protocol, security) = self.security()?;
        self.finish();
        let plain = Arc::new(Reporting::default());
        let (_, security) = tokio::sync::watch::channel(security);
        let network = SecuredNetwork { plain, security, clock: Arc::new(SystemClock) };
        let transport = Connections::new(Arc::new(network), protocol, &client_id);
        let options = Options { request_timeout, patience, ..Options::new(bootstrap, &client_id) };
        Ok(Client::new(Arc::new(transport), options))
    }

    fn security(&mut self) -> CliResult<(SecurityProtocol, PeerSecurity)> {
        const KEY: &str = "security.protocol";
        let name = self.text(KEY).unwrap_or("PLAINTEXT".into());
        let protocol = SecurityProtocol::parse(&name).ok_or_else(|| invalid(KEY, &name))?;
        let own = self.take_security(protocol.has_tls())?;
        let config = AuthConfig::of_client(&own, &tool_jvm_variables())?;
        let mechanism = own.get("sasl.mechanism").map_or("GSSAPI", |name| name.trim());
        Ok((protocol, PeerSecurity::of_client(&config, protocol, mechanism)?))
    }
}

/// Says once for each outage that a broker cannot be reached, since the client goes on trying.
#[derive(Default)]
struct Reporting {
    unreachable: Mutex<HashSet<Endpoint>>,
}

#[async_trait]
impl Network for Reporting {
    async fn connect(&self, endpoint: &Endpoint) -> io::Result<Box<dyn Stream>> {
        let stream = Tcp.connect(endpoint).await;
        let mut unreachable = self.unreachable.lock();
        match &stream {
            Ok(_) => drop(unreachable.remove(endpoint)),
            Err(error) if unreachable.insert(endpoint.clone()) => {
                eprintln!("Warning: cannot connect to {endpoint}: {error}");
            }
            Err(_) => {}
        }
        stream
    }
}

/// The flags with which an administrator's tool finds its cluster.
#[derive(clap::Args)]
pub(super) struct BootstrapArgs {
    /// The brokers to connect to
    #[arg(long, value_name = "HOST:PORT,...")]
    bootstrap_server: Option<String>,
    /// A file of client settings, such as those of TLS and SASL
    #[arg(long, value_name = "FILE")]
    command_config: Option<PathBuf>,
}

impl BootstrapArgs {
    pub(super) fn client(&self) -> CliResult<Client> {
        let settings = ToolSettings::load(self.command_config.as_deref(), &[])?;
        settings.into_client(self.bootstrap_server.as_deref(), "adminclient-1")
    }
}
