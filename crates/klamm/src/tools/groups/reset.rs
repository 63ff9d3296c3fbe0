//! `--reset-offsets`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use klamm_client::{Client, Reset};
use klamm_protocol::{ErrorCode, Offset, TopicPartition};

use super::args::Args;
use super::failure::{failure, print_error};
use super::scenario::read_reset_file;
use super::table::{Table, Width};
use crate::result::CliResult;
use crate::tools::java::joined;

type Row = (String, TopicPartition, Offset);

pub(super) async fn run(client: &Client, ids: &[String], args: &Args) -> CliResult {
    if !args.execute && !args.dry_run {
        eprintln!("WARN: No action will be performed as the --execute option is missing.");
    }
    let mut rows = Vec::new();
    for (id, group) in client.describe_groups(ids).await {
        let state = match group {
            Err(error) if error.code() == Some(ErrorCode::GroupIdNotFound) => "Empty".into(),
            group => group?.state,
        };
        if state != "Empty" {
            print_error(format!(
                "Assignments can only be reset if the group '{id}' is inactive, but the \
                 current state is {state}."
            ))?;
            continue;
        }
        let plan = client.plan_reset(&id, &wanted(client, &id, args).await?).await;
        let plan = plan.map_err(|error| match error.code() {
            // Kafka treats `--shift-by` without a committed offset as a misuse of the tool.
            Some(ErrorCode::InvalidRequest) => error.to_string().into(),
            _ => failure(error),
        })?;
        if args.execute && !plan.is_empty() {
            client.commit(&id, &plan).await?;
        }
        rows.extend(plan.into_iter().map(|(partition, offset)| (id.clone(), partition, offset)));
    }
    if args.export { export(&rows, args.group.len() != 1) } else { print(&rows) }
}

async fn wanted(
    client: &Client,
    id: &str,
    args: &Args,
) -> CliResult<BTreeMap<TopicPartition, Reset>> {
    let reset = match (args.scenario.reset(), &args.scenario.from_file) {
        (Some(reset), _) => reset,
        (None, Some(path)) => return read_reset_file(path, id),
        (None, None) => {
            return Err("--reset-offsets needs to be told where to, as by --to-earliest.".into());
        }
    };
    let mut partitions = Vec::new();
    if args.all_topics {
        for committed in client.committed(&[id.into()]).await.into_values() {
            partitions.extend(committed?.into_keys());
        }
    } else if args.topic.is_empty() {
        return Err("One of the reset scopes should be defined: --all-topics, --topic.".into());
    }
    for selection in &args.topic {
        let (topic, named) =
            (client.topic(&selection.topic).await?, selection.partitions(client).await?);
        let missing =
            joined(named.iter().filter(|it| topic.partition(it.partition).is_none()), ",");
        if !missing.is_empty() {
            return Err(failure(format!("The partitions \"{missing}\" do not exist")));
        }
        partitions.extend(named);
    }
    Ok(partitions.into_iter().map(|partition| (partition, reset)).collect())
}

fn print(rows: &[Row]) -> CliResult {
    let mut table = Table::of(rows);
    table.column("GROUP", Width::AtLeast(15), |(id, ..)| Some(id));
    table.column("TOPIC", Width::AtLeast(15), |(_, it, _)| Some(&it.topic));
    table.column("PARTITION", Width::Fixed(10), |(_, it, _)| Some(it.partition));
    table.column("NEW-OFFSET", Width::Fixed(0), |(.., offset)| Some(offset));
    Ok(table.print_after_a_gap()?)
}

fn export(rows: &[Row], names_groups: bool) -> CliResult {
    let mut writer = csv::Writer::from_writer(io::stdout());
    for (id, TopicPartition { topic, partition }, offset) in rows {
        let fields = [id.clone(), topic.to_string(), partition.to_string(), offset.to_string()];
        writer.write_record(&fields[usize::from(!names_groups)..])?;
    }
    writer.flush()?;
    Ok(writeln!(io::stdout())?)
}
