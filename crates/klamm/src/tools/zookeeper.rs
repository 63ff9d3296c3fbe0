//! `--zookeeper`, with which older init steps go straight to the tree.

use std::path::PathBuf;

use klamm_config::{BrokerConfig, Sources, tool_jvm_variables};

use crate::result::CliResult;

const CONNECT: &str = "zookeeper.connect";

#[derive(clap::Args)]
pub(super) struct ZooKeeper {
    /// Work on this ZooKeeper's tree, and not through a broker
    #[arg(long, value_name = "HOST:PORT,...[/CHROOT]", conflicts_with = "bootstrap_server")]
    zookeeper: Option<String>,
    /// A file of `zookeeper.ssl.*` settings
    #[arg(long, value_name = "FILE", requires = "zookeeper")]
    zk_tls_config_file: Option<PathBuf>,
}

impl ZooKeeper {
    pub(super) fn config(&self) -> CliResult<Option<BrokerConfig>> {
        let config = |hosts| config(hosts, self.zk_tls_config_file.clone());
        self.zookeeper.as_deref().map(config).transpose()
    }
}

/// Of the environment only the JVM's options count, which may name a JAAS file or a trust store.
pub(super) fn config(hosts: &str, file: Option<PathBuf>) -> CliResult<BrokerConfig> {
    config_with(vec![(CONNECT.into(), hosts.into())], file)
}

/// As [`config`], with any of a broker's settings beside the address.
pub(super) fn config_with(
    overrides: Vec<(String, String)>,
    file: Option<PathBuf>,
) -> CliResult<BrokerConfig> {
    if !overrides.iter().any(|(key, hosts)| key == CONNECT && !hosts.trim().is_empty()) {
        return Err(format!("The address of ZooKeeper, {CONNECT}, is empty.").into());
    }
    let sources = Sources { file, variables: tool_jvm_variables(), overrides };
    Ok(sources.load(|unknown| eprintln!("{unknown}"))?)
}
