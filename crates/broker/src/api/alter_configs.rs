//! AlterConfigs: replaces all the stored settings of topics and brokers.

use kafka_protocol::messages::alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{AlterConfigsRequest, AlterConfigsResponse};
use klamm_config::Alteration;

use super::Context;
use super::shared::configs;

pub(super) async fn handle(
    context: &Context<'_>,
    request: AlterConfigsRequest,
) -> AlterConfigsResponse {
    let changes = request.resources.iter().map(|resource| {
        let entries = resource.configs.iter().map(|entry| (&*entry.name, entry.value.as_deref()));
        ((resource.resource_type, &resource.resource_name), Alteration::replace(entries))
    });
    let results = configs::alter(context.services, changes.collect(), request.validate_only).await;
    let responses = request.resources.into_iter().zip(results).map(|(resource, result)| {
        let error = result.err();
        AlterConfigsResourceResponse::default()
            .with_resource_type(resource.resource_type)
            .with_resource_name(resource.resource_name)
            .with_error_code(error.as_ref().map_or(0, |error| error.code.code()))
            .with_error_message(error.and_then(|error| error.wire_message()))
    });
    AlterConfigsResponse::default().with_responses(responses.collect())
}
