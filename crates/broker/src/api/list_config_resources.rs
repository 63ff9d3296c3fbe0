//! ListConfigResources: the topics, brokers, brokers' loggers and client metrics subscriptions, and
//! the groups that have settings of their own.
//!
//! Version 0 asks only for subscriptions.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::list_config_resources_response::ConfigResource;
use klamm_protocol::messages::{ListConfigResourcesRequest, ListConfigResourcesResponse};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::configs::{BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC};

const KINDS: [i8; 5] = [TOPIC, BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP];

pub(super) async fn handle(
    context: &Context<'_>,
    request: ListConfigResourcesRequest,
) -> ListConfigResourcesResponse {
    if let Err(denied) = context.authorize(Operation::DescribeConfigs, Resource::Cluster) {
        return ListConfigResourcesResponse::default().with_error_code(denied.code());
    }
    let kinds = request.resource_types;
    if !kinds.iter().all(|kind| KINDS.contains(kind)) {
        let code = ErrorCode::UnsupportedVersion.code();
        return ListConfigResourcesResponse::default().with_error_code(code);
    }
    let wants = |kind| match context.version {
        0 => kind == CLIENT_METRICS,
        _ => kinds.is_empty() || kinds.contains(&kind),
    };
    let resource = |kind, name: String| {
        ConfigResource::default().with_resource_type(kind).with_resource_name(name.into())
    };
    let image = context.services.cluster.image();
    let mut resources = Vec::new();
    for kind in [BROKER, BROKER_LOGGER].into_iter().filter(|kind| wants(*kind)) {
        let brokers = image.brokers().filter(|broker| broker.admitted);
        resources.extend(brokers.map(|broker| resource(kind, broker.id.to_string())));
    }
    if wants(CLIENT_METRICS) {
        resources.extend(image.client_metrics_names().map(|name| resource(CLIENT_METRICS, name)));
    }
    if wants(GROUP) {
        resources.extend(image.configured_groups().map(|id| resource(GROUP, id)));
    }
    if wants(TOPIC) {
        resources.extend(image.topics().map(|topic| resource(TOPIC, topic.name.to_string())));
    }
    ListConfigResourcesResponse::default().with_config_resources(resources)
}
