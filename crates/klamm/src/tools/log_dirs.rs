//! `kafka-log-dirs`: the replicas in each log directory, and their sizes.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgMatches, FromArgMatches};
use klamm_client::{Client, LogDir};
use klamm_protocol::{BrokerId, error_name};

use super::block_on;
use super::connect::BootstrapArgs;
use super::java::{self, joined};
use super::json::Object;
use crate::result::CliResult;

/// Print what each log directory holds, as kafka-log-dirs does
#[derive(clap::Parser)]
pub(super) struct Args {
    #[command(flatten)]
    target: BootstrapArgs,
    /// Print the directories as JSON, which is the only action
    #[arg(long, required = true)]
    describe: bool,
    /// The brokers to ask, as in 1,2 [default: all]
    #[arg(long, value_name = "IDS")]
    broker_list: Option<String>,
    /// The topics to show, as in orders,users [default: all]
    #[arg(long, value_name = "TOPICS")]
    topic_list: Option<String>,
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let args = Args::from_arg_matches(matches)?;
    let topics = args.topic_list.as_deref().unwrap_or_default().split(',').map(str::trim);
    let topics: BTreeSet<_> = topics.filter(|name| !name.is_empty()).collect();
    let client = args.target.client()?;
    block_on(async {
        let brokers = args.brokers(&client).await?;
        let mut out = io::stdout();
        writeln!(out, "Querying brokers for log directories information")?;
        let mut described = Vec::new();
        for (id, dirs) in client.log_dirs_of(&brokers).await {
            let dirs = dirs.map_err(|error| format!("Broker {id}: {error}"))?;
            let dirs = dirs.iter().map(|dir| describe(dir, &topics));
            described.push(Object::default().with("broker", id.0).with_all("logDirs", dirs));
        }
        writeln!(out, "Received log directory information from brokers {}", joined(brokers, ","))?;
        writeln!(out, "{}", Object::default().with_all("brokers", described).with("version", 1))?;
        Ok(ExitCode::SUCCESS)
    })
}

impl Args {
    async fn brokers(&self, client: &Client) -> CliResult<Vec<BrokerId>> {
        let named =
            java::numbers("--broker-list", self.broker_list.as_deref().unwrap_or_default())?;
        let named: BTreeSet<_> = named.into_iter().map(BrokerId).collect();
        let live = client.cluster().await?.broker_ids();
        if !named.is_subset(&live) {
            let (missing, live) = (joined(&named - &live, ","), joined(live, ","));
            return Err(format!(
                "ERROR: The given brokers do not exist from --broker-list: {missing}. Current \
                 existent brokers: {live}"
            )
            .into());
        }
        Ok(Vec::from_iter(if named.is_empty() { live } else { named }))
    }
}

fn describe(dir: &LogDir, topics: &BTreeSet<&str>) -> Object {
    let logs = dir.logs.iter().filter(|(it, _)| topics.is_empty() || topics.contains(&*it.topic));
    let logs = logs.map(|(partition, log)| {
        Object::default()
            .with("partition", partition.to_string())
            .with("size", log.bytes)
            .with("offsetLag", log.offset_lag)
            .with("isFuture", log.is_future)
    });
    let error =
        dir.error.map(|code| java::exception_class(code).unwrap_or_else(|| error_name(code)));
    Object::default().with_all("partitions", logs).with("error", error).with("logDir", &*dir.path)
}
