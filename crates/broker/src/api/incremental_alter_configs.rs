//! IncrementalAlterConfigs: sets, deletes, appends to and subtracts from single settings. Two
//! concurrent changes to one resource both take effect.

use klamm_config::Alteration;
use klamm_protocol::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use klamm_protocol::messages::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};

use super::Context;
use super::shared::{code_and_message, configs};

pub(super) async fn handle(
    context: &Context<'_>,
    request: IncrementalAlterConfigsRequest,
) -> IncrementalAlterConfigsResponse {
    let changes = request.resources.iter().map(|resource| {
        let edits = resource.configs.iter();
        let edits = edits.map(|edit| (&*edit.name, edit.config_operation, edit.value.as_deref()));
        ((resource.resource_type, &resource.resource_name), Alteration::incremental(edits))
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
    IncrementalAlterConfigsResponse::default().with_responses(responses.collect())
}
