//! The flags that say whose settings are meant.

use clap::{ArgAction, ArgMatches};
use klamm_client::{ConfigResource, QuotaEntity};
use klamm_protocol::BrokerId;

use crate::result::CliResult;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum EntityType {
    Topics,
    Brokers,
    BrokerLoggers,
    Groups,
    Users,
    Clients,
    Ips,
}

impl EntityType {
    pub(super) fn singular(self) -> &'static str {
        match self {
            Self::Topics => "topic",
            Self::Brokers => "broker",
            Self::BrokerLoggers => "broker-logger",
            Self::Groups => "group",
            Self::Users => "user",
            Self::Clients => "client",
            Self::Ips => "ip",
        }
    }

    /// Its name in requests about quotas, if it has quotas and not settings.
    pub(super) fn quota_type(self) -> Option<&'static str> {
        match self {
            Self::Users | Self::Ips => Some(self.singular()),
            Self::Clients => Some("client-id"),
            Self::Topics | Self::Brokers | Self::BrokerLoggers | Self::Groups => None,
        }
    }

    pub(super) fn resource(self, name: &str) -> CliResult<ConfigResource> {
        let not_an_id = |_| {
            format!(
                "The entity name for {}s must be a valid integer broker id, but it is: {name}",
                self.singular()
            )
        };
        match (self, name) {
            (Self::Brokers, DEFAULT) => Ok(ConfigResource::BrokerDefaults),
            (Self::Brokers, id) => {
                Ok(ConfigResource::Broker(BrokerId(id.parse().map_err(not_an_id)?)))
            }
            (_, DEFAULT) => {
                Err(format!("An entity name must be specified for {}s", self.singular()).into())
            }
            (Self::BrokerLoggers, id) => {
                Ok(ConfigResource::BrokerLoggers(BrokerId(id.parse().map_err(not_an_id)?)))
            }
            (Self::Groups, id) => Ok(ConfigResource::Group(id.into())),
            (_, name) => Ok(ConfigResource::Topic(name.into())),
        }
    }
}

/// Stands for the default entity among names.
pub(super) const DEFAULT: &str = "";

#[derive(clap::Args)]
pub(super) struct EntityFlags {
    /// What kind of thing; users and clients may be given together
    #[arg(long, value_name = "TYPE")]
    entity_type: Vec<EntityType>,
    /// Its name, one for each type in order
    #[arg(long, value_name = "NAME")]
    entity_name: Vec<String>,
    /// In place of a name: what holds for all that have nothing of their own
    #[arg(long, action = ArgAction::Append, num_args = 0, default_missing_value = DEFAULT)]
    entity_default: Vec<String>,
    /// Short for --entity-type topics --entity-name NAME
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// The same for a broker
    #[arg(long, value_name = "ID")]
    broker: Option<String>,
    /// The same for a broker's loggers
    #[arg(long, value_name = "ID")]
    broker_logger: Option<String>,
    /// The same for a group
    #[arg(long, value_name = "ID")]
    group: Option<String>,
    /// The same for a user
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The same for a client id
    #[arg(long, value_name = "ID")]
    client: Option<String>,
    /// The same for an IP address
    #[arg(long, value_name = "ADDRESS")]
    ip: Option<String>,
    /// Short for --entity-type brokers --entity-default
    #[arg(long)]
    broker_defaults: bool,
    /// The same for users
    #[arg(long)]
    user_defaults: bool,
    /// The same for client ids
    #[arg(long)]
    client_defaults: bool,
    /// The same for IP addresses
    #[arg(long)]
    ip_defaults: bool,
}

/// One entity type, or users and clients together. `names` belong to the first types, in order.
pub(super) struct Entity {
    pub(super) kinds: Vec<EntityType>,
    pub(super) names: Vec<String>,
}

impl Entity {
    pub(super) fn read(flags: &EntityFlags, matches: &ArgMatches) -> CliResult<Self> {
        // An unset shell variable must not stand for everyone.
        if flags.given_names().any(|name| name.is_empty()) {
            return Err("An entity's name cannot be empty. Use --entity-default for all.".into());
        }
        let placed = |id| matches.indices_of(id).into_iter().flatten();
        let mut names: Vec<_> = (placed("entity_name").zip(&flags.entity_name))
            .chain(placed("entity_default").zip(&flags.entity_default))
            .collect();
        names.sort();
        let names = names.into_iter().map(|(_, name)| name.clone()).collect();
        let entity = match flags.short_form() {
            short if short.kinds.is_empty() => Self { kinds: flags.entity_type.clone(), names },
            short if flags.entity_type.is_empty() && Vec::is_empty(&names) => short,
            _ => return Err("--entity-* cannot be mixed with flags such as --topic.".into()),
        };
        match entity.kinds[..] {
            [] => Err("At least one entity type must be specified".into()),
            _ if entity.names.len() > entity.kinds.len() => {
                Err("More entity names specified than entity types".into())
            }
            [_]
            | [EntityType::Users, EntityType::Clients]
            | [EntityType::Clients, EntityType::Users] => Ok(entity),
            _ => Err("Only 'users' and 'clients' entity types may be specified together".into()),
        }
    }

    /// Of the kinds that have quotas and were given a name.
    pub(super) fn for_quotas(&self) -> QuotaEntity {
        let parts = self.kinds.iter().zip(&self.names).filter_map(|(kind, name)| {
            Some((kind.quota_type()?.into(), Some(name.clone()).filter(|name| name != DEFAULT)))
        });
        parts.collect()
    }

    pub(super) fn quota_types(&self) -> Vec<&'static str> {
        self.kinds.iter().filter_map(|kind| kind.quota_type()).collect()
    }
}

impl EntityFlags {
    fn given_names(&self) -> impl Iterator<Item = &String> {
        let short = [
            &self.topic,
            &self.broker,
            &self.broker_logger,
            &self.group,
            &self.user,
            &self.client,
            &self.ip,
        ];
        self.entity_name.iter().chain(short.into_iter().flatten())
    }

    fn short_form(&self) -> Entity {
        let default = |is_given: bool| is_given.then(|| DEFAULT.to_owned());
        let given = [
            (EntityType::Topics, self.topic.clone()),
            (EntityType::Groups, self.group.clone()),
            (EntityType::Brokers, self.broker.clone()),
            (EntityType::Brokers, default(self.broker_defaults)),
            (EntityType::BrokerLoggers, self.broker_logger.clone()),
            (EntityType::Clients, self.client.clone()),
            (EntityType::Clients, default(self.client_defaults)),
            (EntityType::Users, self.user.clone()),
            (EntityType::Users, default(self.user_defaults)),
            (EntityType::Ips, self.ip.clone()),
            (EntityType::Ips, default(self.ip_defaults)),
        ];
        let (kinds, names) =
            given.into_iter().filter_map(|(kind, name)| Some((kind, name?))).unzip();
        Entity { kinds, names }
    }
}
