//! Sets and removes the throttles of a plan, and says so.

use std::collections::BTreeSet;
use std::io::{self, Write};

use klamm_client::{Client, Copies};
use klamm_protocol::BrokerId;

use super::plan::Plan;
use super::text::plural;
use crate::result::CliResult;
use crate::tools::java::joined;

pub(super) async fn set(
    client: &Client,
    plan: &Plan,
    copies: &Copies,
    replication_rate: Option<u64>,
    log_dir_rate: Option<u64>,
) -> CliResult {
    let mut out = io::stdout();
    if replication_rate.or(log_dir_rate).is_some() {
        writeln!(
            out,
            "Warning: You must run --verify periodically, until the reassignment completes, to \
             ensure the throttle is removed."
        )?;
    }
    if let Some(rate) = replication_rate {
        client.throttle_copies(copies).await?;
        client.limit_replication(&running(client, &copies.brokers()).await?, rate).await?;
        writeln!(out, "The inter-broker throttle limit was set to {rate} B/s")?;
    }
    if let Some(rate) = log_dir_rate {
        client.limit_log_dir_moves(&Vec::from_iter(plan.brokers_with_dirs()), rate).await?;
        writeln!(out, "The replica-alter-dir throttle limit was set to {rate} B/s")?;
    }
    Ok(())
}

pub(super) async fn clear(client: &Client, plan: &Plan) -> CliResult {
    let mut out = io::stdout();
    let brokers =
        running(client, &(&client.cluster().await?.broker_ids() | &plan.brokers())).await?;
    let (ending, ids) = (plural(brokers.len()), joined(&brokers, ","));
    writeln!(out, "Clearing broker-level throttles on broker{ending} {ids}")?;
    client.clear_broker_throttles(&brokers).await?;
    let topics = plan.topics();
    let (ending, names) = (plural(topics.len()), joined(&topics, ","));
    writeln!(out, "Clearing topic-level throttles on topic{ending} {names}")?;
    Ok(client.clear_topic_throttles(&topics).await?)
}

/// A dead broker is the usual reason to move replicas or to cancel, so it does not stop either.
async fn running(client: &Client, brokers: &BTreeSet<BrokerId>) -> CliResult<Vec<BrokerId>> {
    let live = client.cluster().await?.broker_ids();
    for id in brokers - &live {
        eprintln!("Warning: broker {id} is not running, so its throttles stay as they are.");
    }
    Ok(Vec::from_iter(brokers & &live))
}
