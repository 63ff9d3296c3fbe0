//! `kafka-acls`: lists, adds and removes ACLs.

mod args;
mod backend;
mod text;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgMatches, FromArgMatches};
use klamm_client::{AclFilter, Acls, NameMatch};
use klamm_metadata::acl::{Entry, Pattern, PatternType};

pub(super) use self::args::Args;
use self::args::Resource;
use self::backend::Backend;
use super::{block_on, java};
use crate::result::CliResult;
use crate::store::with_admin;

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let args = Args::from_arg_matches(matches)?;
    let action = Action::of(&args)?;
    let outcome = match args.zookeeper_config()? {
        Some(config) => with_admin(&config, async |admin| action.run(admin).await),
        None => block_on(action.run(&args.target.client()?)),
    };
    let Err(error) = outcome else { return Ok(ExitCode::SUCCESS) };
    let message = error.downcast_ref().map_or(error.to_string(), java::exception);
    writeln!(io::stdout(), "Error while executing ACL command: {message}")?;
    Err(error)
}

enum Action {
    List {
        resources: BTreeSet<Resource>,
        principals: BTreeSet<String>,
    },
    Add(Acls),
    /// A resource without entries loses all of its ACLs.
    Remove {
        acls: Vec<(Resource, BTreeSet<Entry>)>,
        asks: bool,
    },
}

impl Action {
    fn of(args: &Args) -> CliResult<Self> {
        if args.list {
            let principals = args.principal.iter().cloned().collect();
            return Ok(Self::List { resources: args.resources(), principals });
        }
        let acls = args.entries_by_resource()?;
        if args.remove {
            return Ok(Self::Remove { acls: Vec::from_iter(acls), asks: !args.force });
        }
        let additions = acls.into_iter().map(|(resource, entries)| {
            let pattern_type = match resource.name_match {
                NameMatch::Literal => PatternType::Literal,
                NameMatch::Prefixed => PatternType::Prefixed,
                _ => return Err("--add needs a --resource-pattern-type of literal or prefixed."),
            };
            if entries.is_empty() {
                return Err("--add needs --allow-principal or --deny-principal.");
            }
            let name = resource.name.into();
            Ok((Pattern { resource_type: resource.kind, pattern_type, name }, entries))
        });
        Ok(Self::Add(additions.collect::<Result<_, _>>()?))
    }

    async fn run(&self, backend: &impl Backend) -> CliResult {
        match self {
            Self::List { resources, principals } => list(backend, resources, principals).await?,
            Self::Add(acls) => {
                for (pattern, entries) in acls {
                    add(backend, pattern, entries).await?;
                }
            }
            Self::Remove { acls, asks } => {
                for (resource, entries) in acls {
                    if !asks || is_confirmed(resource, entries)? {
                        remove(backend, resource, entries).await?;
                    }
                }
            }
        }
        Ok(())
    }
}

async fn list(
    backend: &impl Backend,
    resources: &BTreeSet<Resource>,
    principals: &BTreeSet<String>,
) -> CliResult {
    let mut filters: Vec<_> = resources.iter().map(|resource| resource.filter(None)).collect();
    if filters.is_empty() {
        filters.push(AclFilter::default());
    }
    let mut acls = Acls::new();
    for filter in &filters {
        acls.extend(backend.find(filter).await?);
    }
    if principals.is_empty() {
        print(&acls, |_| true)?;
    }
    for principal in principals {
        writeln!(io::stdout(), "ACLs for principal `{principal}`")?;
        print(&acls, |entry| entry.principal == *principal)?;
    }
    Ok(())
}

fn print(acls: &Acls, is_shown: impl Fn(&Entry) -> bool) -> io::Result<()> {
    for (pattern, entries) in acls {
        let lines = text::entries(entries.iter().filter(|entry| is_shown(entry)));
        if !lines.is_empty() {
            let resource = Resource::from(pattern);
            writeln!(io::stdout(), "Current ACLs for resource `{resource}`:\n{lines}")?;
        }
    }
    Ok(())
}

async fn add(backend: &impl Backend, pattern: &Pattern, entries: &BTreeSet<Entry>) -> CliResult {
    let resource = Resource::from(pattern);
    let existing = backend.find(&resource.filter(None)).await?.remove(pattern).unwrap_or_default();
    for entry in entries.intersection(&existing) {
        let entry = text::entry(entry);
        writeln!(io::stdout(), "Acl (pattern={resource}, entry={entry}) already exists.")?;
    }
    let new = entries - &existing;
    if !new.is_empty() {
        writeln!(
            io::stdout(),
            "Adding ACLs for resource `{resource}`: \n {}",
            text::entries(&new)
        )?;
        backend.add(pattern, new).await?;
    }
    Ok(())
}

async fn remove(
    backend: &impl Backend,
    resource: &Resource,
    entries: &BTreeSet<Entry>,
) -> CliResult {
    let mut filters: Vec<_> = entries.iter().map(|entry| resource.filter(Some(entry))).collect();
    if filters.is_empty() {
        filters.push(resource.filter(None));
    }
    Ok(backend.remove(&filters).await?)
}

fn is_confirmed(resource: &Resource, entries: &BTreeSet<Entry>) -> CliResult<bool> {
    let deed = if entries.is_empty() {
        "delete all ACLs for".into()
    } else {
        format!("remove ACLs: \n {} from", text::entries(entries))
    };
    writeln!(io::stdout(), "Are you sure you want to {deed} resource filter `{resource}`? (y/n)")?;
    let answer = io::stdin().lines().next().ok_or("There was no answer: add --force.")??;
    Ok(answer.trim().eq_ignore_ascii_case("y"))
}
