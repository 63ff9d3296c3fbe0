//! ApiVersions: which versions of which requests the broker serves.
//!
//! Produce is listed from v0 though served from v3, as in Kafka 4: librdkafka stops compressing
//! otherwise.

use kafka_protocol::protocol::{Request, StrBytes};
use klamm_metadata::Feature;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::api_versions_response::{
    ApiVersion, FinalizedFeatureKey, SupportedFeatureKey,
};
use klamm_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse, ProduceRequest};

use super::Context;
use crate::network::Answer;

pub(super) async fn handle(
    context: &Context<'_>,
    request: ApiVersionsRequest,
) -> ApiVersionsResponse {
    let software = [&request.client_software_name, &request.client_software_version];
    if context.version >= 3 && !software.into_iter().all(|text| is_software_label(text)) {
        return ApiVersionsResponse::default().with_error_code(ErrorCode::InvalidRequest.code());
    }
    let mut apis: Vec<_> = listed(context).collect();
    apis.sort_unstable_by_key(|api| api.api_key);
    let response = ApiVersionsResponse::default().with_api_keys(apis);
    if context.version >= 3 { with_features(response, context) } else { response }
}

fn with_features(mut response: ApiVersionsResponse, context: &Context) -> ApiVersionsResponse {
    // Read first, so that a client never keeps old levels under a new epoch.
    response.finalized_features_epoch = context.services.cluster.image().features_epoch();
    for feature in Feature::ALL {
        let (name, level) =
            (StrBytes::from(feature.name()), context.services.feature_level(feature));
        // Clients before v4 cannot read a range that starts at level 0, which means "off".
        if context.version >= 4 {
            let supported = SupportedFeatureKey::default().with_name(name.clone());
            response.supported_features.push(supported.with_max_version(feature.max_level()));
        }
        if level > 0 {
            let finalized = FinalizedFeatureKey::default().with_name(name);
            let finalized = finalized.with_min_version_level(level);
            response.finalized_features.push(finalized.with_max_version_level(level));
        }
    }
    response
}

/// Answers a version that we cannot read in the layout of v0, with the range to retry in.
pub(super) fn too_new(context: &Context<'_>) -> Answer {
    let response = ApiVersionsResponse::default()
        .with_error_code(ErrorCode::UnsupportedVersion.code())
        .with_api_keys(
            listed(context).filter(|api| api.api_key == ApiVersionsRequest::KEY).collect(),
        );
    let mut reply_to = context.reply_to();
    reply_to.version = 0;
    reply_to.seal(&response, Vec::new()).into()
}

fn listed(context: &Context<'_>) -> impl Iterator<Item = ApiVersion> {
    context.served.iter().map(|&(key, versions)| {
        ApiVersion::default()
            .with_api_key(key)
            .with_min_version(if key == ProduceRequest::KEY { 0 } else { versions.min })
            .with_max_version(versions.max)
    })
}

/// Letters and digits, with dots and hyphens between them.
fn is_software_label(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || matches!(c, '.' | '-'))
}
