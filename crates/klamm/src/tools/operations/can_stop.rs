//! `klamm can-stop`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{ArgMatches, FromArgMatches};
use klamm_protocol::BrokerId;
use klamm_protocol::messages::CheckStopResponse;
use klamm_protocol::messages::operations::PartitionAtRisk;
use serde_json::{Value, json};

use crate::result::CliResult;
use crate::tools::block_on;
use crate::tools::connect::BootstrapArgs;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Succeed if stopping a broker leaves each of its partitions with a leader and its min ISR
#[derive(clap::Parser)]
pub(crate) struct Args {
    #[command(flatten)]
    target: BootstrapArgs,
    /// The broker that is to be stopped
    #[arg(long, value_name = "ID")]
    broker: i32,
    /// Wait until it can be stopped
    #[arg(long)]
    wait: bool,
    /// Wait no longer than this
    #[arg(long, value_name = "SECONDS", requires = "wait")]
    timeout: Option<u64>,
    /// Print an object of JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let Args { target, broker, wait, timeout, json } = Args::from_arg_matches(matches)?;
    let (client, start) = (target.client()?, Instant::now());
    let verdict = block_on(async {
        let mut told = 0;
        loop {
            let verdict = client.check_stop(BrokerId(broker)).await?;
            let is_late = timeout.is_some_and(|seconds| start.elapsed().as_secs() >= seconds);
            if verdict.count == 0 || !wait || is_late {
                return Ok(verdict);
            }
            if std::mem::replace(&mut told, verdict.count) != verdict.count {
                eprintln!("Waiting for {told} partitions.");
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    })?;
    if json {
        writeln!(io::stdout(), "{}", as_json(broker, &verdict))?;
    } else {
        print(broker, &verdict)?;
    }
    Ok(if verdict.count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print(
    broker: i32,
    CheckStopResponse { count, partitions, .. }: &CheckStopResponse,
) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if *count == 0 {
        return writeln!(out, "Broker {broker} can be stopped.");
    }
    writeln!(out, "Broker {broker} cannot be stopped, because of {count} partitions:")?;
    for PartitionAtRisk { topic, partition, left_in_sync, min_isr } in partitions {
        match left_in_sync {
            0 => writeln!(out, "{topic}-{partition} would have no leader")?,
            _ => writeln!(
                out,
                "{topic}-{partition} would have {left_in_sync} in sync, and needs {min_isr}"
            )?,
        }
    }
    Ok(())
}

fn as_json(broker: i32, verdict: &CheckStopResponse) -> Value {
    let partitions = verdict.partitions.iter().map(|it| {
        json!({"topic": it.topic.as_str(), "partition": it.partition, "left_in_sync": it.left_in_sync, "min_isr": it.min_isr})
    });
    json!({"broker": broker, "can_stop": verdict.count == 0, "count": verdict.count, "partitions": Value::from_iter(partitions)})
}
