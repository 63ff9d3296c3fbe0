//! `kafka-metadata-quorum describe --status`, which set-up scripts use as a health check.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgMatches, FromArgMatches};
use klamm_client::{Quorum, QuorumNode};
use klamm_protocol::Offset;

use super::block_on;
use super::connect::BootstrapArgs;
use super::java::joined;
use crate::result::CliResult;

/// Print the controller or fail without one, as kafka-metadata-quorum does
#[derive(clap::Parser)]
#[command(mut_arg("bootstrap_server", |flag| flag.visible_alias("bootstrap-controller")))]
pub(super) struct Args {
    #[command(flatten)]
    target: BootstrapArgs,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Print the cluster's id, its controller, and the nodes that could take its place
    Describe {
        /// The summary, which is the only description
        #[arg(long, required = true)]
        status: bool,
    },
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let client = Args::from_arg_matches(matches)?.target.client()?;
    let quorum = block_on(async { Ok(client.quorum().await?) })?;
    let (lag, lag_ms) = greatest_lag(&quorum).unwrap_or((-1, -1));
    for (label, value) in [
        ("ClusterId:", quorum.cluster_id),
        ("LeaderId:", quorum.leader.to_string()),
        ("LeaderEpoch:", quorum.epoch.to_string()),
        ("HighWatermark:", Offset::to_wire(quorum.high_watermark).to_string()),
        ("MaxFollowerLag:", lag.to_string()),
        ("MaxFollowerLagTimeMs:", lag_ms.to_string()),
        ("CurrentVoters:", describe_all(&quorum.voters)),
        ("CurrentObservers:", describe_all(&quorum.observers)),
    ] {
        writeln!(io::stdout(), "{label:24}{value}")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// How far the last voter is behind, in records and in milliseconds. `None` without a metadata log.
fn greatest_lag(quorum: &Quorum) -> Option<(i64, i64)> {
    let leader = quorum.voters.iter().find(|voter| voter.id == quorum.leader)?;
    let last = quorum.voters.iter().min_by_key(|voter| voter.log_end)?;
    let millis = match (leader.last_caught_up, last.last_caught_up) {
        _ if last.id == leader.id => 0,
        (Some(now), Some(then)) => now.0.saturating_sub(then.0),
        _ => -1,
    };
    Some((leader.log_end? - Offset(Offset::to_wire(last.log_end)), millis))
}

fn describe_all(nodes: &[QuorumNode]) -> String {
    format!("[{}]", joined(nodes.iter().map(describe), ", "))
}

fn describe(node: &QuorumNode) -> String {
    let mut fields = vec![format!(r#""id": {}"#, node.id)];
    fields.extend(node.directory_id.map(|id| format!(r#""directoryId": "{id}""#)));
    if !node.endpoints.is_empty() {
        let urls = node.endpoints.iter().map(|(name, address)| format!(r#""{name}://{address}""#));
        fields.push(format!(r#""endpoints": [{}]"#, joined(urls, ", ")));
    }
    format!("{{{}}}", fields.join(", "))
}
