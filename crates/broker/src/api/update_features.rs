//! UpdateFeatures: raises the levels of features, all of them or none.
//!
//! v0 has no dry run, and Kafka takes each of its updates for an upgrade. Before v2, a success is
//! also told for each feature.

use klamm_controller::{Direction, FeatureUpdate, Mode};
use klamm_protocol::ApiError;
use klamm_protocol::messages::update_features_response::UpdatableFeatureResult;
use klamm_protocol::messages::{UpdateFeaturesRequest, UpdateFeaturesResponse};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::{code_and_message, millis};

pub(super) async fn handle(
    context: &Context<'_>,
    request: UpdateFeaturesRequest,
) -> UpdateFeaturesResponse {
    let outcome = update(context, &request).await;
    let (code, message) = code_and_message(&outcome);
    let told = request.feature_updates.into_iter().filter(|_| code == 0 && context.version < 2);
    let results = told.map(|it| {
        UpdatableFeatureResult::default().with_feature(it.feature).with_error_message(None)
    });
    UpdateFeaturesResponse::default()
        .with_error_code(code)
        .with_error_message(message)
        .with_results(results.collect())
}

async fn update(context: &Context<'_>, request: &UpdateFeaturesRequest) -> Result<(), ApiError> {
    context.authorize(Operation::Alter, Resource::Cluster)?;
    let updates = request.feature_updates.iter().map(|it| FeatureUpdate {
        name: &it.feature,
        level: it.max_version_level,
        direction: match it.upgrade_type {
            1 => Some(Direction::Up),
            2 | 3 => Some(Direction::Down),
            _ => None,
        },
    });
    let (mode, timeout) = (Mode::from_wire(request.validate_only), millis(request.timeout_ms));
    context.services.admin.update_features(&updates.collect::<Vec<_>>(), mode, timeout).await
}
