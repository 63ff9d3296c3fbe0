//! The settings of topics, brokers and groups.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::protocol::StrBytes;
use klamm_protocol::messages::describe_configs_request::DescribeConfigsResource;
use klamm_protocol::messages::describe_configs_response::DescribeConfigsResourceResult;
use klamm_protocol::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};
use klamm_protocol::messages::{
    DescribeConfigsRequest, IncrementalAlterConfigsRequest, ListConfigResourcesRequest,
};
use klamm_protocol::{BrokerId, TopicName};

use crate::client::wire;
use crate::{Client, Each, Error, Result};

/// Keeps a reply within the limit on a message's fields.
const RESOURCES_AT_ONCE: usize = 250;

const GROUP: i8 = 32;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConfigResource {
    Topic(TopicName),
    Broker(BrokerId),
    /// What is stored for every broker.
    BrokerDefaults,
    BrokerLoggers(BrokerId),
    Group(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigSource {
    Topic,
    DynamicBroker,
    DynamicBrokerDefault,
    DynamicBrokerLogger,
    StaticBroker,
    Default,
    Group,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct ConfigValue {
    pub name: String,
    /// `None` also for a secret.
    pub value: Option<String>,
    pub source: ConfigSource,
}

#[derive(Clone, Debug)]
pub struct ConfigEntry {
    pub name: String,
    /// `None` also for a secret.
    pub value: Option<String>,
    pub source: ConfigSource,
    pub is_sensitive: bool,
    /// Every value that could apply, the one that wins first.
    pub synonyms: Vec<ConfigValue>,
}

/// Sets a key, or with no value takes it back to its default.
#[derive(Clone)]
pub struct ConfigChange {
    pub name: String,
    pub value: Option<String>,
}

impl ConfigChange {
    /// Its number in IncrementalAlterConfigs: that of SET, or of DELETE.
    pub fn operation(&self) -> i8 {
        self.value.is_none().into()
    }
}

impl ConfigResource {
    fn to_wire(&self) -> (i8, StrBytes) {
        match self {
            Self::Topic(name) => (2, wire(name)),
            Self::Broker(id) => (4, id.to_string().into()),
            Self::BrokerDefaults => (4, StrBytes::new()),
            Self::BrokerLoggers(id) => (8, id.to_string().into()),
            Self::Group(name) => (GROUP, wire(name)),
        }
    }

    /// The broker that has to be asked, unless any will do.
    fn home(&self) -> Option<BrokerId> {
        if let Self::Broker(id) | Self::BrokerLoggers(id) = self { Some(*id) } else { None }
    }
}

impl ConfigSource {
    fn from_wire(source: i8) -> Self {
        match source {
            1 => Self::Topic,
            2 => Self::DynamicBroker,
            3 => Self::DynamicBrokerDefault,
            4 => Self::StaticBroker,
            5 => Self::Default,
            6 => Self::DynamicBrokerLogger,
            8 => Self::Group,
            _ => Self::Unknown,
        }
    }

    /// Kafka's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Topic => "DYNAMIC_TOPIC_CONFIG",
            Self::DynamicBroker => "DYNAMIC_BROKER_CONFIG",
            Self::DynamicBrokerDefault => "DYNAMIC_DEFAULT_BROKER_CONFIG",
            Self::DynamicBrokerLogger => "DYNAMIC_BROKER_LOGGER_CONFIG",
            Self::StaticBroker => "STATIC_BROKER_CONFIG",
            Self::Default => "DEFAULT_CONFIG",
            Self::Group => "DYNAMIC_GROUP_CONFIG",
            Self::Unknown => "UNKNOWN",
        }
    }
}

impl ConfigEntry {
    fn read(entry: &DescribeConfigsResourceResult) -> Self {
        let synonyms = entry.synonyms.iter().map(|synonym| ConfigValue {
            name: synonym.name.to_string(),
            value: synonym.value.as_ref().map(ToString::to_string),
            source: ConfigSource::from_wire(synonym.source),
        });
        Self {
            name: entry.name.to_string(),
            value: entry.value.as_ref().map(ToString::to_string),
            source: ConfigSource::from_wire(entry.config_source),
            is_sensitive: entry.is_sensitive,
            synonyms: synonyms.collect(),
        }
    }
}

impl Client {
    /// The settings of each resource: those in `keys`, or else all.
    pub async fn describe_configs(
        &self,
        resources: &[ConfigResource],
        keys: Option<&[&str]>,
    ) -> Each<ConfigResource, Vec<ConfigEntry>> {
        let keys = &keys.map(|keys| keys.iter().map(|key| wire(key)).collect::<Vec<StrBytes>>());
        let homes = |resources: Vec<ConfigResource>| async {
            resources.into_iter().map(|it| (it.clone(), Ok(it.home()))).collect()
        };
        let describe = |home, resources: Vec<ConfigResource>| async move {
            let mut asked: BTreeMap<_, _> =
                resources.into_iter().map(|it| (it.to_wire(), it)).collect();
            let request = describe_request(asked.keys(), keys);
            let results = self.send_home(home, &request).await?.results.into_iter();
            let results = results.filter_map(|it| {
                let entries = Error::check_with(it.error_code, &it.error_message)
                    .map(|()| it.configs.iter().map(ConfigEntry::read).collect());
                Some((asked.remove(&(it.resource_type, it.resource_name))?, entries))
            });
            Ok(results.collect())
        };
        self.scatter(resources.to_vec(), RESOURCES_AT_ONCE, homes, describe).await
    }

    /// Makes all of the changes or none, and leaves other keys as they are.
    pub async fn alter_configs(
        &self,
        resource: &ConfigResource,
        changes: &[ConfigChange],
    ) -> Result<()> {
        let configs = changes.iter().map(|change| {
            AlterableConfig::default()
                .with_name(wire(&change.name))
                .with_config_operation(change.operation())
                .with_value(change.value.as_deref().map(wire))
        });
        let (kind, name) = resource.to_wire();
        let entry = AlterConfigsResource::default()
            .with_resource_type(kind)
            .with_resource_name(name)
            .with_configs(configs.collect());
        let request = IncrementalAlterConfigsRequest::default().with_resources(vec![entry]);
        let attempt = || async {
            let reply = self.send_home(resource.home(), &request).await?;
            let result = reply.responses.first().ok_or_else(Error::unanswered)?;
            Error::check_with(result.error_code, &result.error_message)
        };
        self.retry(attempt).await
    }

    /// The groups that have settings. Empty if the brokers do not tell, or not this principal.
    pub async fn configured_groups(&self) -> Result<BTreeSet<String>> {
        let request = ListConfigResourcesRequest::default().with_resource_types(vec![GROUP]);
        match self.retry(|| self.send_to_any(&request)).await {
            Err(Error::Unsupported { .. }) => Ok(BTreeSet::new()),
            reply => {
                Ok(reply?.config_resources.iter().map(|it| it.resource_name.to_string()).collect())
            }
        }
    }
}

fn describe_request<'a>(
    resources: impl Iterator<Item = &'a (i8, StrBytes)>,
    keys: &Option<Vec<StrBytes>>,
) -> DescribeConfigsRequest {
    let resources = resources.map(|(kind, name)| {
        DescribeConfigsResource::default()
            .with_resource_type(*kind)
            .with_resource_name(name.clone())
            .with_configuration_keys(keys.clone())
    });
    DescribeConfigsRequest::default()
        .with_resources(resources.collect())
        .with_include_synonyms(true)
}
