//! AlterConfigs: replaces all the stored settings of each resource.

use klamm_config::Alteration;
use klamm_protocol::messages::alter_configs_response::AlterConfigsResourceResponse;
use klamm_protocol::messages::{AlterConfigsRequest, AlterConfigsResponse};

use super::Context;
use super::shared::{code_and_message, configs};

pub(super) async fn handle(
    context: &Context<'_>,
    request: AlterConfigsRequest,
) -> AlterConfigsResponse {
    let changes = request.resources.iter().map(|resource| {
        let entries = resource.configs.iter().map(|entry| (&*entry.name, entry.value.as_deref()));
        ((resource.resource_type, &resource.resource_name), Alteration::replace(entries))
    });
    let results = configs::alter(context, changes.collect(), request.validate_only).await;
    let responses = request.resources.into_iter().zip(results).map(|(resource, result)| {
        let (code, message) = code_and_message(&result);
        AlterConfigsResourceResponse::default()
            .with_resource_type(resource.resource_type)
            .with_resource_name(resource.resource_name)
            .with_error_code(code)
            .with_error_message(message)
    });
    AlterConfigsResponse::default().with_responses(responses.collect())
}
