//! ApiVersions. The library lacks version 5.

use super::declare::*;

// The response's header is never flexible, since a client reads it before it knows the versions.
api!(18: ApiVersionsRequest -> ApiVersionsResponse, versions 0..=5, flexible from 3, response header 0);

structures! {
    struct ApiVersionsRequest {
        client_software_name: StrBytes [3..],
        client_software_version: StrBytes [3..],
        cluster_id: Option<StrBytes> [5..],
        node_id: i32 [5..] = -1,
    }

    struct ApiVersionsResponse {
        error_code: i16,
        api_keys: Vec<ApiVersion>,
        throttle_time_ms: i32 [1..],
        supported_features: Vec<SupportedFeatureKey> [3.., tag 0],
        finalized_features_epoch: i64 [3.., tag 1] = -1,
        finalized_features: Vec<FinalizedFeatureKey> [3.., tag 2],
    }
    struct ApiVersion {
        api_key: i16,
        min_version: i16,
        max_version: i16,
    }
    struct SupportedFeatureKey {
        name: StrBytes,
        min_version: i16,
        max_version: i16,
    }
    struct FinalizedFeatureKey {
        name: StrBytes,
        max_version_level: i16,
        min_version_level: i16,
    }
}
