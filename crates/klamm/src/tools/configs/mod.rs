//! `kafka-configs`: settings of topics, brokers and groups; loggers; quotas; SCRAM credentials.

mod alter;
mod changes;
mod describe;
mod entity;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgGroup, ArgMatches, FromArgMatches};

use self::changes::Changes;
use self::entity::{Entity, EntityFlags};
use super::connect::BootstrapArgs;
use super::zookeeper::ZooKeeper;
use super::{block_on, java};
use crate::result::CliResult;
use crate::store::with_admin;

/// Describe or alter settings, quotas and SCRAM credentials, as kafka-configs does
#[derive(clap::Parser)]
#[command(group = ArgGroup::new("action").required(true))]
pub(super) struct Args {
    #[command(flatten)]
    target: BootstrapArgs,
    #[command(flatten)]
    zookeeper: ZooKeeper,
    /// Print what is set for an entity, or for each of its type
    #[arg(long, group = "action")]
    describe: bool,
    /// Change what is set for an entity
    #[arg(long, group = "action")]
    alter: bool,
    /// Describe defaults and static settings too
    #[arg(long, conflicts_with = "alter")]
    all: bool,
    #[command(flatten)]
    entity: EntityFlags,
    #[command(flatten)]
    changes: Changes,
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let args = Args::from_arg_matches(matches)?;
    let entity = Entity::read(&args.entity, matches)?;
    let outcome = if args.alter { args.alter(&entity) } else { args.describe(&entity) };
    outcome.map(|()| ExitCode::SUCCESS).map_err(|error| match error.downcast_ref() {
        Some(refusal) => {
            format!("Error while executing config command: {}", java::exception(refusal)).into()
        }
        None => error,
    })
}

impl Args {
    fn alter(&self, entity: &Entity) -> CliResult {
        if entity.names.len() < entity.kinds.len() {
            return Err(
                "--alter needs --entity-name or --entity-default for every entity type.".into()
            );
        }
        let changes = self.changes.read()?;
        let done = match self.zookeeper.config()? {
            Some(config) => {
                with_admin(&config, async |admin| alter::in_tree(admin, entity, &changes).await)?
            }
            None => block_on(alter::on_brokers(&self.target.client()?, entity, &changes))?,
        };
        Ok(writeln!(io::stdout(), "{done}")?)
    }

    fn describe(&self, entity: &Entity) -> CliResult {
        if self.zookeeper.config()?.is_some() {
            return Err(alter::BEYOND_ZOOKEEPER.into());
        }
        let (client, kind) = (self.target.client()?, entity.kinds[0]);
        match kind.quota_type() {
            Some(_) => block_on(describe::quotas_and_credentials(&client, entity)),
            None => block_on(describe::settings(&client, kind, entity.names.first(), self.all)),
        }
    }
}
