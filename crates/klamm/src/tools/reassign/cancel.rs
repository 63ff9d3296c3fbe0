//! `--cancel`: undoes those of a plan's moves that have not ended.

use std::io::{self, Write};
use std::time::Duration;

use klamm_client::Client;

use super::execute::move_between_dirs;
use super::locations::Locations;
use super::plan::Plan;
use super::text::{Refusal, failures, plural};
use crate::result::CliResult;
use crate::tools::java::joined;

pub(super) async fn run(client: &Client, plan: &Plan, timeout: Duration) -> CliResult {
    cancel_between_brokers(client, plan).await?;
    let Locations { mut present, future } =
        Locations::on(client, &plan.brokers_with_dirs()).await?;
    present.retain(|replica, _| plan.dirs.contains_key(replica) && future.contains_key(replica));
    if present.is_empty() {
        // Kafka's tool ends no line here.
        write!(io::stdout(), "None of the specified partition moves are active.")?;
    }
    move_between_dirs(client, &present, timeout).await
}

async fn cancel_between_brokers(client: &Client, plan: &Plan) -> CliResult {
    let mut moving = client.reassignments().await?;
    moving.retain(|partition, reassignment| {
        let changes_replicas = !reassignment.adding.is_empty() || !reassignment.removing.is_empty();
        changes_replicas && plan.replicas.contains_key(partition)
    });
    let moving = Vec::from_iter(moving.into_keys());
    let mut out = io::stdout();
    if moving.is_empty() {
        return Ok(writeln!(out, "None of the specified partition reassignments are active.")?);
    }
    let failed = failures(client.cancel_reassignments(&moving).await);
    if !failed.is_empty() {
        let (ending, lines) = (plural(failed.len()), failed.join("\n"));
        return Err(Refusal(format!(
            "Error cancelling partition reassignment{ending} for:\n{lines}"
        ))
        .into());
    }
    let (ending, partitions) = (plural(moving.len()), joined(&moving, ","));
    Ok(writeln!(out, "Successfully cancelled partition reassignment{ending} for: {partitions}")?)
}
