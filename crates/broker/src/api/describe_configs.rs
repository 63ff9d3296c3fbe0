//! DescribeConfigs: the settings of topics, groups, client metrics subscriptions, this broker and
//! its loggers, and those stored for every broker.
//!
//! Documentation and types are sent from v3.

use std::collections::{HashMap, HashSet};

use klamm_config::{BrokerConfig, Described, Source, describe_client_metrics};
use klamm_controller::cluster_size;
use klamm_metadata::{ClusterImage, ConfigResource};
use klamm_protocol::messages::describe_configs_request::DescribeConfigsResource;
use klamm_protocol::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult, DescribeConfigsSynonym,
};
use klamm_protocol::messages::{DescribeConfigsRequest, DescribeConfigsResponse};
use klamm_protocol::{ApiError, ErrorCode};
use klamm_security::acl::Operation;

use super::Context;
use super::shared::configs::{self, BROKER_LOGGER, TOPIC};
use crate::loggers;

/// How often a request may name one resource. A few bytes ask for kilobytes each time.
const MAX_MENTIONS: usize = 8;

pub(super) async fn handle(
    context: &Context<'_>,
    request: DescribeConfigsRequest,
) -> DescribeConfigsResponse {
    let services = context.services;
    let knows_topics = |image: &ClusterImage| {
        let mut topics = request.resources.iter().filter(|asked| asked.resource_type == TOPIC);
        topics.all(|asked| image.topic(&asked.resource_name).is_some())
    };
    let image = services.image_with(knows_topics).await;
    let config = services.config_in(&image);

    let (mut mentions, mut logger_mentions) = (HashMap::new(), 0);
    let mut results = Vec::new();
    for asked in &request.resources {
        let named = (asked.resource_type, &asked.resource_name);
        let permitted = configs::authorize(context, Operation::DescribeConfigs, named);
        let described = permitted.map_err(ApiError::from).and_then(|()| {
            if named.0 == BROKER_LOGGER {
                configs::check_loggers_are_own(services, named.1)?;
                count_mention(&mut logger_mentions)?;
                return Ok(loggers::describe());
            }
            let resource = configs::resource(services, named)?;
            count_mention(mentions.entry(resource.clone()).or_default())?;
            describe(&resource, &image, &config)
        });
        results.push(result(&request, asked, described));
        tokio::task::consume_budget().await;
    }
    DescribeConfigsResponse::default().with_results(results)
}

fn count_mention(count: &mut usize) -> Result<(), ApiError> {
    *count += 1;
    if *count > MAX_MENTIONS {
        return Err(ApiError::invalid_request(format!(
            "A resource may appear at most {MAX_MENTIONS} times."
        )));
    }
    Ok(())
}

fn describe(
    resource: &ConfigResource,
    image: &ClusterImage,
    config: &BrokerConfig,
) -> Result<Vec<Described>, ApiError> {
    match resource {
        ConfigResource::Topic(name) => match image.topic(name) {
            Some(topic) => Ok(config.describe_topic(&config.topic_overrides(name, &topic.config))),
            // With an empty message, clients show their own words for the code.
            None => Err(ApiError::new(ErrorCode::UnknownTopicOrPartition, "")),
        },
        ConfigResource::Group(id) => Ok(config.describe_group(image.group_config(id))),
        ConfigResource::ClientMetrics(name) => {
            Ok(describe_client_metrics(image.client_metrics(name)))
        }
        ConfigResource::Broker(Some(_)) => Ok(config.describe_broker_among(cluster_size(image))),
        ConfigResource::Broker(None) => Ok(config.describe_cluster_defaults()),
    }
}

fn result(
    request: &DescribeConfigsRequest,
    asked: &DescribeConfigsResource,
    described: Result<Vec<Described>, ApiError>,
) -> DescribeConfigsResult {
    let result = DescribeConfigsResult::default()
        .with_resource_type(asked.resource_type)
        .with_resource_name(asked.resource_name.clone());
    match described {
        Ok(described) => {
            let keys: HashSet<&str> =
                asked.configuration_keys.iter().flatten().map(|key| key.as_str()).collect();
            let wanted = described
                .into_iter()
                .filter(|setting| keys.is_empty() || keys.contains(&*setting.name));
            result.with_configs(wanted.map(|setting| entry(request, setting)).collect())
        }
        Err(error) => {
            result.with_error_code(error.code.code()).with_error_message(error.wire_message())
        }
    }
}

fn entry(request: &DescribeConfigsRequest, setting: Described) -> DescribeConfigsResourceResult {
    let source = setting.source();
    let has_synonyms = request.include_synonyms && source != Source::Logger;
    let synonyms = setting.synonyms.into_iter().filter(|_| has_synonyms).map(|synonym| {
        DescribeConfigsSynonym::default()
            .with_name(synonym.name.into())
            .with_value(synonym.value.map(Into::into))
            .with_source(synonym.source as i8)
    });
    let documentation = setting.documentation.filter(|_| request.include_documentation);
    DescribeConfigsResourceResult::default()
        .with_name(setting.name.into())
        .with_value(setting.value.map(Into::into))
        .with_read_only(setting.read_only)
        .with_is_default(source == Source::Default)
        .with_config_source(source as i8)
        .with_is_sensitive(setting.sensitive)
        .with_synonyms(synonyms.collect())
        .with_config_type(setting.config_type)
        .with_documentation(documentation.map(Into::into))
}
