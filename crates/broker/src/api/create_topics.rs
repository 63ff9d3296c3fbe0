//! CreateTopics: answers once the new partitions have leaders in this broker's image.
//!
//! -1 partitions or replicas means the broker's default. From v5 the reply describes each topic,
//! settings included, even when the request only validates.

use klamm_config::{BrokerConfig, Properties};
use klamm_controller::{CreatedTopic, Mode, NewTopic};
use klamm_protocol::messages::create_topics_request::CreatableTopic;
use klamm_protocol::messages::create_topics_response::{
    CreatableTopicConfigs, CreatableTopicResult,
};
use klamm_protocol::messages::{self, CreateTopicsRequest, CreateTopicsResponse};
use klamm_protocol::{ApiError, ErrorCode};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::mutation_quota::{Enforcement, MutationQuota};
use super::shared::{broker_ids, millis, remove_repeated, repeated_topic_name};

pub(super) async fn handle(
    context: &Context<'_>,
    mut request: CreateTopicsRequest,
) -> CreateTopicsResponse {
    let repeated = remove_repeated(&mut request.topics, |topic| topic.name.clone());
    let mut refusals: Vec<_> =
        repeated.into_iter().map(|name| refused(name, &repeated_topic_name())).collect();
    let mut topics = Vec::new();
    for topic in &request.topics {
        let permitted =
            context.authorize_topic_or_cluster(Operation::Create, &topic.name, Operation::Create);
        match permitted.map_err(ApiError::from).and_then(|()| new_topic(topic)) {
            Ok(topic) => topics.push(topic),
            Err(error) => refusals.push(refused(topic.name.clone(), &error)),
        }
    }
    let (mode, timeout) = (Mode::from_wire(request.validate_only), millis(request.timeout_ms));
    let admin = &context.services.admin;
    let mut quota = MutationQuota::of(context, Enforcement::strict_since(6, context.version));
    if quota.is_limited() && mode == Mode::Apply {
        let checked = admin.create_topics(topics.clone(), Mode::ValidateOnly, timeout).await;
        let partitions = checked.into_iter().map(|result| result.map(|topic| topic.partitions));
        for (topic, error) in quota.charge_each(&mut topics, partitions) {
            refusals.push(refused((&topic.name).into(), &error));
        }
    }
    let results = admin.create_topics(topics.clone(), mode, timeout).await;

    let config = context.services.config();
    let answers = topics.iter().zip(results).map(|(topic, result)| match result {
        Ok(created)
            if context.version >= 5
                && !context.allows(Operation::DescribeConfigs, Resource::Topic(&topic.name)) =>
        {
            accepted(topic, created)
                .with_num_partitions(-1)
                .with_replication_factor(-1)
                .with_topic_config_error_code(ErrorCode::TopicAuthorizationFailed.code())
        }
        Ok(created) if context.version >= 5 => {
            accepted(topic, created).with_configs(Some(settings(&config, &topic.config)))
        }
        Ok(created) => accepted(topic, created),
        Err(error) => refused((&topic.name).into(), &error),
    });
    CreateTopicsResponse::default()
        .with_topics(answers.chain(refusals).collect())
        .with_throttle_time_ms(quota.throttle())
}

fn new_topic(topic: &CreatableTopic) -> Result<NewTopic, ApiError> {
    let config = topic.configs.iter().map(|setting| match &setting.value {
        Some(value) => Ok((setting.name.to_string(), value.to_string())),
        None => {
            let message = format!(
                "Null value not supported for topic configs: {:.1000}",
                setting.name.as_str()
            );
            Err(ApiError::new(ErrorCode::InvalidConfig, message))
        }
    });
    let assignments =
        topic.assignments.iter().map(|it| (it.partition_index, broker_ids(&it.broker_ids)));
    Ok(NewTopic {
        name: (&topic.name).into(),
        partitions: Some(topic.num_partitions).filter(|&count| count != -1),
        replication_factor: Some(topic.replication_factor).filter(|&count| count != -1),
        assignments: assignments.collect(),
        config: config.collect::<Result<_, _>>()?,
    })
}

fn accepted(topic: &NewTopic, created: CreatedTopic) -> CreatableTopicResult {
    CreatableTopicResult::default()
        .with_name((&topic.name).into())
        .with_topic_id(created.id.0)
        .with_error_message(None)
        .with_num_partitions(created.partitions as i32)
        .with_replication_factor(created.replication_factor as i16)
}

fn refused(name: messages::TopicName, error: &ApiError) -> CreatableTopicResult {
    CreatableTopicResult::default()
        .with_name(name)
        .with_error_code(error.code.code())
        .with_error_message(error.wire_message())
}

fn settings(config: &BrokerConfig, overrides: &Properties) -> Vec<CreatableTopicConfigs> {
    let described = config.describe_topic(overrides).into_iter().map(|setting| {
        CreatableTopicConfigs::default()
            .with_config_source(setting.source() as i8)
            .with_read_only(setting.read_only)
            .with_is_sensitive(setting.sensitive)
            .with_name(setting.name.into())
            .with_value(setting.value.map(Into::into))
    });
    described.collect()
}
