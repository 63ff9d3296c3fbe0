//! `--alter`, through a broker or in ZooKeeper's tree.

use klamm_client::{Client, ConfigChange};
use klamm_config::Alteration;
use klamm_controller::{Admin, Mode};
use klamm_metadata::ConfigResource;
use klamm_security::sasl::scram::Edits;

use super::changes::{Credentials, credentials};
use super::entity::{DEFAULT, Entity, EntityType};
use crate::result::CliResult;

pub(super) const BEYOND_ZOOKEEPER: &str = "--zookeeper can only alter SCRAM credentials and the settings of \
    topics. Use --bootstrap-server for the rest.";

/// Returns what to print.
pub(super) async fn on_brokers(
    client: &Client,
    entity: &Entity,
    changes: &[ConfigChange],
) -> CliResult<String> {
    let (kind, name) = (entity.kinds[0], entity.names[0].as_str());
    if kind.quota_type().is_none() {
        client.alter_configs(&kind.resource(name)?, changes).await?;
    } else if let Some(credentials) = credentials(changes)? {
        client.alter_credentials(user(entity)?, credentials).await?;
    } else {
        alter_quotas(client, entity, changes).await?;
    }
    Ok(match name {
        DEFAULT => {
            format!("Completed updating default config for {}s in the cluster.", kind.singular())
        }
        name => format!("Completed updating config for {} {name}.", kind.singular()),
    })
}

async fn alter_quotas(client: &Client, entity: &Entity, changes: &[ConfigChange]) -> CliResult {
    let named = entity.for_quotas();
    let stored =
        client.quotas(&entity.quota_types(), &named).await?.remove(&named).unwrap_or_default();
    let quotas = changes.iter().map(|ConfigChange { name, value }| {
        if value.is_none() && !stored.contains_key(name) {
            return Err(format!("Invalid config(s): {name}"));
        }
        let value = value.as_deref().map(str::parse).transpose();
        Ok((
            name.as_str(),
            value.map_err(|_| format!("Cannot parse quota configuration value for {name}"))?,
        ))
    });
    Ok(client.alter_quotas(&named, &quotas.collect::<Result<Vec<_>, _>>()?).await?)
}

/// Returns what to print.
pub(super) async fn in_tree(
    admin: &Admin,
    entity: &Entity,
    changes: &[ConfigChange],
) -> CliResult<String> {
    let name = entity.names[0].as_str();
    let kind = match (entity.kinds[0], credentials(changes)?) {
        (EntityType::Topics, _) => alter_topic(admin, name, changes).await.map(|()| "topic")?,
        (_, Some(credentials)) => {
            alter_user(admin, user(entity)?, credentials).await.map(|()| "user-principal")?
        }
        _ => return Err(BEYOND_ZOOKEEPER.into()),
    };
    Ok(format!("Completed updating config for entity: {kind} '{name}'."))
}

async fn alter_topic(admin: &Admin, name: &str, changes: &[ConfigChange]) -> CliResult {
    let edits = changes.iter().map(|it| (it.name.as_str(), it.operation(), it.value.as_deref()));
    let alteration = Alteration::incremental(edits)?;
    let topic = ConfigResource::Topic(name.into());
    Ok(admin.alter_config(topic, Mode::Apply, |stored| alteration.apply_to_topic(stored)).await?)
}

async fn alter_user(admin: &Admin, name: &str, credentials: Credentials) -> CliResult {
    let mut edits = Edits::default();
    for (hash, credential) in credentials {
        edits.add(name, hash as i8, credential);
    }
    Ok(admin.alter_users(&[(name.into(), edits)], Edits::apply).await.remove(0)?)
}

fn user(entity: &Entity) -> CliResult<&str> {
    match (&entity.kinds[..], entity.names[0].as_str()) {
        ([EntityType::Users], name) if name != DEFAULT => Ok(name),
        _ => Err("Only a user with a name, and without a client, has SCRAM credentials.".into()),
    }
}
