//! DescribeConfigs. The library lacks version 0.

use super::declare::*;

api!(32: DescribeConfigsRequest -> DescribeConfigsResponse, versions 0..=4, flexible from 4);

structures! {
    struct DescribeConfigsRequest {
        resources: Vec<DescribeConfigsResource>,
        include_synonyms: bool [1..],
        include_documentation: bool [3..],
    }
    struct DescribeConfigsResource {
        resource_type: i8,
        resource_name: StrBytes,
        configuration_keys: Option<Vec<StrBytes>> = empty(),
    }

    struct DescribeConfigsResponse {
        throttle_time_ms: i32,
        results: Vec<DescribeConfigsResult>,
    }
    struct DescribeConfigsResult {
        error_code: i16,
        error_message: Option<StrBytes> = empty(),
        resource_type: i8,
        resource_name: StrBytes,
        configs: Vec<DescribeConfigsResourceResult>,
    }
    struct DescribeConfigsResourceResult {
        name: StrBytes,
        value: Option<StrBytes> = empty(),
        read_only: bool,
        is_default: bool [0],
        config_source: i8 [1..] = -1,
        is_sensitive: bool,
        synonyms: Vec<DescribeConfigsSynonym> [1..],
        config_type: i8 [3..],
        documentation: Option<StrBytes> [3..] = empty(),
    }
    struct DescribeConfigsSynonym {
        name: StrBytes,
        value: Option<StrBytes> = empty(),
        source: i8,
    }
}
