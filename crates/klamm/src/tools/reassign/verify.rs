//! `--verify`: how far each move of a plan is.

use std::io::{self, Write};

use klamm_client::{Client, Replica};

use super::locations::{self, Locations};
use super::plan::Plan;
use crate::result::CliResult;
use crate::tools::java::joined;

/// Returns whether the throttles may go: no partition of the cluster is moving between brokers, and
/// no replica of the plan is missing or moving between directories.
pub(super) async fn run(client: &Client, plan: &Plan) -> CliResult<bool> {
    let under_way = client.reassignments().await?;
    let current = locations::assignment(client, &plan.topics()).await?;
    let mut out = io::stdout();
    writeln!(out, "Status of partition reassignment:")?;
    for (partition, target) in &plan.replicas {
        if !current.contains_key(partition) {
            eprintln!("Warning: {partition} does not exist.");
        }
        let replicas = current.get(partition).cloned().unwrap_or_default();
        if under_way.contains_key(partition) {
            writeln!(out, "Reassignment of partition {partition} is still in progress.")?;
        } else if replicas == *target {
            writeln!(out, "Reassignment of partition {partition} is completed.")?;
        } else {
            let (replicas, target) = (joined(replicas, ","), joined(target, ","));
            writeln!(
                out,
                "There is no active reassignment of partition {partition}, but replica set is \
                 {replicas} rather than {target}."
            )?;
        }
    }
    let found = Locations::on(client, &plan.brokers_with_dirs()).await?;
    let states = plan.dirs.iter().map(|(replica, target)| describe(replica, target, &found));
    writeln!(out, "{}", joined(states, "\n"))?;
    let is_at_rest = |it| found.present.contains_key(it) && !found.future.contains_key(it);
    Ok(under_way.is_empty() && plan.dirs.keys().all(is_at_rest))
}

fn describe(replica: &Replica, target: &str, found: &Locations) -> String {
    let Replica { broker, partition } = replica;
    match (found.present.get(replica), found.future.get(replica)) {
        (None, _) => format!(
            "Partition {partition} is not found in any live log dir on broker {broker}. There is \
             likely an offline log directory on the broker."
        ),
        (Some(present), None) if present == target => {
            format!("Reassignment of replica {replica} completed successfully.")
        }
        (Some(present), None) => format!(
            "Partition {partition} on broker {broker} is not being moved from log dir {present} to \
             {target}."
        ),
        (_, Some(future)) if future == target => {
            format!("Reassignment of replica {replica} is still in progress.")
        }
        (_, Some(future)) => format!(
            "Partition {partition} on broker {broker} is being moved to log dir {future} instead \
             of {target}."
        ),
    }
}
