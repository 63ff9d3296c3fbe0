//! `cub kafka-ready` and `cub zk-ready`, with which compose files for Confluent's image wait.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{ArgMatches, FromArgMatches};
use klamm_config::BrokerConfig;
use tokio::time::{sleep, timeout};

use super::settings::ToolSettings;
use super::{block_on, zookeeper};
use crate::result::CliResult;
use crate::store::{with_admin, with_store};

const PAUSE: Duration = Duration::from_millis(250);

/// Wait for brokers or for ZooKeeper, as Confluent's cub does
#[derive(clap::Parser)]
pub(super) enum Args {
    /// Wait until a cluster has enough brokers
    KafkaReady(KafkaReady),
    /// Wait until ZooKeeper grants a session
    ZkReady {
        #[arg(value_name = "HOST:PORT,...")]
        connect_string: String,
        /// In seconds
        timeout: u32,
    },
}

#[derive(clap::Args)]
pub(super) struct KafkaReady {
    expected_brokers: usize,
    /// In seconds
    timeout: u32,
    /// The brokers to ask
    #[arg(short, long = "bootstrap_broker_list", value_name = "HOST:PORT,...")]
    brokers: Option<String>,
    /// Count the brokers in this ZooKeeper instead
    #[arg(
        short,
        long = "zookeeper_connect",
        value_name = "HOST:PORT,...",
        conflicts_with = "brokers"
    )]
    zookeeper: Option<String>,
    /// A file of client settings, such as those of TLS and SASL
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The `security.protocol`
    #[arg(short, long)]
    security_protocol: Option<String>,
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    match Args::from_arg_matches(matches)? {
        Args::KafkaReady(args) => args.wait()?,
        Args::ZkReady { connect_string, timeout } => {
            with_store(&config_with_timeout(&connect_string, timeout)?, async |_| Ok(()))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A command waits for ZooKeeper for as long as a session lasts.
fn config_with_timeout(hosts: &str, seconds: u32) -> CliResult<BrokerConfig> {
    let mut config = zookeeper::config(hosts, None)?;
    config.zookeeper_session_timeout = Duration::from_secs(seconds.into());
    Ok(config)
}

impl KafkaReady {
    fn wait(&self) -> CliResult {
        if let Some(hosts) = &self.zookeeper {
            return with_admin(&config_with_timeout(hosts, self.timeout)?, async |admin| {
                // A topic cannot be placed on a broker that is only registered.
                let admitted = async || {
                    Ok(admin.current_image().await?.brokers().filter(|it| it.admitted).count())
                };
                self.wait_for(admitted).await
            });
        }
        let mut settings = ToolSettings::load(self.config.as_deref(), &[])?;
        settings.set("security.protocol", self.security_protocol.as_ref());
        let client =
            settings.into_client(self.brokers.as_deref(), "cub")?.with_patience(Duration::ZERO);
        block_on(self.wait_for(async || Ok(client.cluster().await?.brokers.len())))
    }

    /// Even a refused login is tried again, since a starting cluster may not know its users yet.
    async fn wait_for(&self, count: impl AsyncFn() -> CliResult<usize>) -> CliResult {
        let Self { expected_brokers, timeout: seconds, .. } = *self;
        let mut seen = "had no answer".to_owned();
        let waiting = async {
            loop {
                seen = match count().await {
                    Ok(count) if count >= expected_brokers => return,
                    Ok(count) => format!("found only {count}"),
                    Err(error) => format!("found none: {error}"),
                };
                sleep(PAUSE).await;
            }
        };
        let waited = timeout(Duration::from_secs(seconds.into()), waiting).await;
        Ok(waited.map_err(|_| {
            format!("Expected {expected_brokers} brokers in {seconds} s, but {seen}")
        })?)
    }
}
