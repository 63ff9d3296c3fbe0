//! `--execute`: prints the way back, sets the throttles, and starts the moves.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use klamm_client::{Client, Copies, Replica, ReplicaCount};

use super::locations;
use super::plan::Plan;
use super::text::{Refusal, failures, plural};
use super::throttles;
use crate::result::CliResult;
use crate::tools::java::joined;

const MOVES_UNDER_WAY: &str = "Cannot execute because there is an existing partition assignment.  \
    Use --additional to override this and create a new partition assignment in addition to the \
    existing one. The --additional flag can also be used to change the throttle by resubmitting \
    the current reassignment.";

pub(super) struct Options {
    pub(super) is_additional: bool,
    pub(super) replication_rate: Option<u64>,
    pub(super) log_dir_rate: Option<u64>,
    pub(super) replica_count: ReplicaCount,
    pub(super) timeout: Duration,
}

pub(super) async fn run(client: &Client, plan: &Plan, options: &Options) -> CliResult {
    let under_way = client.reassignments().await?;
    if !under_way.is_empty() && !options.is_additional {
        return Err(Refusal(MOVES_UNDER_WAY.into()).into());
    }
    if let Some(id) = (&plan.brokers() - &client.cluster().await?.broker_ids()).first() {
        return Err(format!("Unknown broker id {id}").into());
    }
    let way_back = way_back(client, plan).await?;
    writeln!(
        io::stdout(),
        "Current partition replica assignment\n\n{}\n\nSave this to use as the \
         --reassignment-json-file option during rollback",
        way_back.to_json()
    )?;
    let copies = Copies::new(&way_back.replicas, &plan.replicas, &under_way);
    throttles::set(client, plan, &copies, options.replication_rate, options.log_dir_rate).await?;
    let failed = failures(client.reassign(&plan.replicas, options.replica_count).await);
    if !failed.is_empty() {
        return Err(
            Refusal(format!("Error reassigning partition(s):\n{}", failed.join("\n"))).into()
        );
    }
    let (ending, partitions) = (plural(plan.replicas.len()), joined(plan.replicas.keys(), ","));
    writeln!(io::stdout(), "Successfully started partition reassignment{ending} for {partitions}")?;
    move_between_dirs(client, &plan.dirs, options.timeout).await
}

async fn way_back(client: &Client, plan: &Plan) -> CliResult<Plan> {
    let mut current = locations::assignment(client, &plan.topics()).await?;
    current.retain(|partition, _| plan.replicas.contains_key(partition));
    let missing = joined(plan.replicas.keys().filter(|it| !current.contains_key(it)), ", ");
    if !missing.is_empty() {
        return Err(format!("Unable to find partition: {missing}").into());
    }
    locations::with_present_dirs(client, current).await
}

pub(super) async fn move_between_dirs(
    client: &Client,
    targets: &BTreeMap<Replica, String>,
    timeout: Duration,
) -> CliResult {
    let mut failed = Vec::new();
    for (replica, result) in client.with_patience(timeout).move_replicas(targets).await {
        let (dir, Replica { broker, partition }) = (&targets[&replica], &replica);
        match result {
            Ok(()) => writeln!(
                io::stdout(),
                "Successfully started moving log directory to {dir} for replica {partition} with \
                 broker {broker} "
            )?,
            Err(error) => {
                failed.push(format!("Failed to alter dir for {replica} to {dir}: {error}"))
            }
        }
    }
    if failed.is_empty() { Ok(()) } else { Err(failed.join("\n").into()) }
}
