//! Settings from a file and from flags, and the client that they describe.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use async_trait::async_trait;
use klamm_client::{Client, Connections, Options};
use klamm_config::{AuthConfig, Endpoint, Properties, SecurityProtocol, read_properties};
use klamm_connection::{Network, SecuredNetwork, Stream, Tcp};
use klamm_protocol::SystemClock;
use klamm_security::PeerSecurity;
use parking_lot::Mutex;

use super::java::joined;
use crate::Outcome;

/// A key is taken out when it is read, so that those left over can be named.
pub(super) struct Settings(Properties);

impl Settings {
    /// Each of `pairs` is `key=value`, and wins over the file.
    pub(super) fn load(file: Option<&Path>, pairs: &[String]) -> Outcome<Self> {
        let mut properties = file.map(read_properties).transpose()?.unwrap_or_default();
        for pair in pairs {
            let (key, text) = pair.split_once('=').ok_or("A property has to be key=value.")?;
            properties.insert(key.trim().into(), text.into());
        }
        Ok(Self(properties))
    }

    /// Gives a key the value of its own flag, if that was given.
    pub(super) fn set(&mut self, key: &str, value: Option<impl ToString>) {
        self.0.extend(value.map(|value| (key.into(), value.to_string())));
    }

    /// The text as it was given, spaces included.
    pub(super) fn text(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    /// A number, a boolean or a word, in whatever case it was typed.
    pub(super) fn parsed<T: FromStr>(&mut self, key: &str) -> Outcome<Option<T>> {
        let parse =
            |text: String| text.trim().to_lowercase().parse().map_err(|_| invalid(key, &text));
        self.text(key).map(parse).transpose()
    }

    pub(super) fn millis(&mut self, key: &str, default: u32) -> Outcome<Duration> {
        let millis = self.parsed(key)?.unwrap_or(u64::from(default));
        Ok(Duration::from_millis(millis.min(u32::MAX.into())))
    }

    /// What the key's word stands for. The first choice is the default.
    pub(super) fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> Outcome<T> {
        let Some(word) = self.parsed::<String>(key)? else { return Ok(choices[0].1) };
        let chosen = choices.iter().find(|(name, _)| *name == word).ok_or_else(|| {
            let names = joined(choices.iter().map(|(name, _)| name), ", ");
            format!("{}: choose from {names}", invalid(key, &word))
        });
        Ok(chosen?.1)
    }

    /// Names the keys that nothing has read.
    pub(super) fn finish(self) {
        self.0.keys().for_each(|key| eprintln!("Warning: {key:?} has no effect here."));
    }

    /// `bootstrap` wins over `bootstrap.servers`. This reads key stores, and connects to nothing yet.
    pub(super) fn into_client(
        mut self,
        bootstrap: Option<&str>,
        client_id: &str,
    ) -> Outcome<Client> {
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
        let network = SecuredNetwork { plain, security, clock: Arc::new(SystemClock) };
        let transport = Connections::new(Arc::new(network), protocol, &client_id);
        let options = Options { request_timeout, patience, ..Options::new(bootstrap, &client_id) };
        Ok(Client::new(Arc::new(transport), options))
    }

    fn security(&mut self) -> Outcome<(SecurityProtocol, PeerSecurity)> {
        const KEY: &str = "security.protocol";
        let name = self.text(KEY).unwrap_or("PLAINTEXT".into());
        let protocol = SecurityProtocol::parse(&name).ok_or_else(|| invalid(KEY, &name))?;
        let is_for_security = |key: &String| key.starts_with("ssl.") || key.starts_with("sasl.");
        let own: Properties = self.0.extract_if(.., |key, _| is_for_security(key)).collect();
        let config = AuthConfig::of_client(&own, &env::var("KAFKA_OPTS").unwrap_or_default())?;
        let mechanism = own.get("sasl.mechanism").map_or("GSSAPI", |name| name.trim());
        Ok((protocol, PeerSecurity::of_client(&config, protocol, mechanism)?))
    }
}

fn invalid(key: &str, text: &str) -> Box<dyn std::error::Error> {
    format!("Invalid value {text:?} for configuration {key}").into()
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
pub(super) struct Target {
    /// The brokers to connect to
    #[arg(long, value_name = "HOST:PORT,...")]
    bootstrap_server: Option<String>,
    /// A file of client settings, such as those of TLS and SASL
    #[arg(long, value_name = "FILE")]
    command_config: Option<PathBuf>,
}

impl Target {
    pub(super) fn client(&self) -> Outcome<Client> {
        let settings = Settings::load(self.command_config.as_deref(), &[])?;
        settings.into_client(self.bootstrap_server.as_deref(), "adminclient-1")
    }
}
