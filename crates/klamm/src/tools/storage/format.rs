//! `kafka-storage format`. Unlike Kafka's, it does not print the first records, which hold the keys
//! of the SCRAM users.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use klamm_config::translation::list_items;
use klamm_kraft::{Identity, MetadataVersion, format_directory};
use klamm_metadata::random_id;
use klamm_protocol::messages::kraft::MetadataRecord;
use klamm_protocol::{BrokerId, TopicId};

use super::node::NodeSettings;
use super::{features, scram};
use crate::result::CliResult;

const FIRST_WITH_SCRAM: &str = "3.5-IV2";

#[derive(clap::Args)]
pub(in crate::tools) struct Args {
    /// The node's settings
    #[arg(long, short, value_name = "FILE")]
    config: PathBuf,
    /// The id of the cluster
    #[arg(long, short = 't', value_name = "ID")]
    cluster_id: String,
    /// A user, as SCRAM-SHA-256=[name=alice,password=secret]; may be repeated
    #[arg(long, short = 'S', value_name = "CREDENTIAL")]
    add_scram: Vec<String>,
    /// Pass over the directories that are formatted, in place of failing
    #[arg(long, short = 'g')]
    ignore_formatted: bool,
    /// The release of Kafka whose features the cluster begins with [default: 4.4]
    #[arg(long, short, value_name = "VERSION")]
    release_version: Option<String>,
    /// A feature's level; may be repeated
    #[arg(long, short, value_name = "NAME=LEVEL")]
    feature: Vec<String>,
    /// This controller is the only voter of a dynamic quorum
    #[arg(long, short, group = "quorum")]
    standalone: bool,
    /// This node joins a dynamic quorum
    #[arg(long, short = 'N', group = "quorum")]
    no_initial_controllers: bool,
    /// The voters of a dynamic quorum
    #[arg(long, short = 'I', group = "quorum", value_name = "ID@HOST:PORT:DIRECTORY,...")]
    initial_controllers: Option<String>,
}

pub(super) fn run(args: &Args) -> CliResult {
    let node = NodeSettings::read(&args.config)?;
    let id = node.id.ok_or("You must specify a valid non-negative node ID.")?;
    let cluster_id = args.cluster_id.trim();
    if cluster_id.is_empty() {
        return Err("You must specify the cluster id.".into());
    }
    let (metadata_kind, voter_directory) = metadata_directory(args, &node, id)?;
    let (version, records) = first_records(args)?;
    let unformatted = unformatted_dirs(&node, cluster_id, id, args.ignore_formatted)?;
    if unformatted.is_empty() {
        writeln!(io::stdout(), "All of the log directories are already formatted.")?;
    }
    for dir in unformatted {
        let (kind, directory_id, records) = match dir == node.metadata_dir {
            true => (metadata_kind, voter_directory, &records[..]),
            false => ("data directory", None, &[][..]),
        };
        let name = dir.display();
        writeln!(io::stdout(), "Formatting {kind} {name} with metadata.version {version}.")?;
        let directory_id = directory_id.unwrap_or_else(|| random_id(&mut fastrand::Rng::new()));
        format_directory(dir, cluster_id, id, directory_id, records)?;
    }
    Ok(())
}

fn first_records(args: &Args) -> CliResult<(MetadataVersion, Vec<MetadataRecord>)> {
    let (version, mut records) = features::resolve(args.release_version.as_deref(), &args.feature)?;
    if !args.add_scram.is_empty() && Some(version) < MetadataVersion::parse(FIRST_WITH_SCRAM) {
        let message =
            format!("SCRAM is only supported in metadata.version {FIRST_WITH_SCRAM} or later.");
        return Err(message.into());
    }
    for argument in &args.add_scram {
        records.push(MetadataRecord::UserScramCredential(scram::parse(argument)?));
    }
    Ok((version, records))
}

/// What Kafka calls the directory for its log, and the id that `--initial-controllers` gives it.
fn metadata_directory(
    args: &Args,
    node: &NodeSettings,
    id: BrokerId,
) -> CliResult<(&'static str, Option<TopicId>)> {
    const VOTER: &str = "dynamic metadata voter directory";
    let names_voters = args.standalone || args.initial_controllers.is_some();
    if names_voters && node.has_static_voters {
        return Err("You cannot specify controller.quorum.voters and format the node with \
                    --initial-controllers or --standalone. Remove one or the other."
            .into());
    }
    if args.standalone && !node.is_controller {
        return Err("You can only use --standalone on a controller.".into());
    }
    if node.is_controller
        && !(node.has_static_voters || names_voters || args.no_initial_controllers)
    {
        return Err("Because controller.quorum.voters is not set on this controller, you must \
                    specify one of the following: --standalone, --initial-controllers, or \
                    --no-initial-controllers."
            .into());
    }
    let Some(voters) = &args.initial_controllers else {
        return Ok((if args.standalone { VOTER } else { "metadata directory" }, None));
    };
    let mut own = None;
    for voter in list_items(voters) {
        let (voter_id, directory) = parse_voter(voter)
            .ok_or_else(|| format!("{voter:?} is not of the form id@hostname:port:directory."))?;
        if voter_id == id {
            own = Some(directory);
        }
    }
    Ok((if own.is_some() { VOTER } else { "dynamic metadata directory" }, own))
}

fn parse_voter(text: &str) -> Option<(BrokerId, TopicId)> {
    let (id, rest) = text.split_once('@')?;
    let (address, directory) = rest.rsplit_once(':')?;
    address.rsplit_once(':')?.1.parse::<u16>().ok()?;
    Some((BrokerId::from_wire(id.parse().ok()?)?, directory.parse().ok()?))
}

fn unformatted_dirs<'a>(
    node: &'a NodeSettings,
    cluster_id: &str,
    id: BrokerId,
    ignores_formatted: bool,
) -> CliResult<Vec<&'a Path>> {
    let mut unformatted = Vec::new();
    for dir in &node.dirs {
        let Some(identity) = Identity::read(dir)? else {
            unformatted.push(dir.as_path());
            continue;
        };
        let name = dir.display();
        let invalid = |key: &str, expected: &str, read: &str| {
            format!(
                "Invalid {key} in: {name}/meta.properties. Expected {expected}, but read {read}"
            )
        };
        if let Some(stored) = identity.cluster_id.filter(|stored| stored != cluster_id) {
            return Err(invalid("cluster.id", cluster_id, &stored).into());
        }
        if let Some(stored) = identity.node.filter(|stored| *stored != id) {
            return Err(invalid("node.id", &id.to_string(), &stored.to_string()).into());
        }
        if !ignores_formatted {
            return Err(format!(
                "Log directory {name} is already formatted. Use --ignore-formatted to ignore this \
                 directory and format the others."
            )
            .into());
        }
    }
    Ok(unformatted)
}
