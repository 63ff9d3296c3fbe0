//! DescribeAcls, CreateAcls and DeleteAcls. The library lacks version 0, which knows only literal
//! patterns.

use super::declare::*;

const LITERAL: i8 = 3;

api!(29: DescribeAclsRequest -> DescribeAclsResponse, versions 0..=3, flexible from 2);
api!(30: CreateAclsRequest -> CreateAclsResponse, versions 0..=3, flexible from 2);
api!(31: DeleteAclsRequest -> DeleteAclsResponse, versions 0..=3, flexible from 2);

structures! {
    struct DescribeAclsRequest {
        resource_type_filter: i8,
        resource_name_filter: Option<StrBytes> = empty(),
        pattern_type_filter: i8 [1..] = LITERAL,
        principal_filter: Option<StrBytes> = empty(),
        host_filter: Option<StrBytes> = empty(),
        operation: i8,
        permission_type: i8,
    }

    struct DescribeAclsResponse {
        throttle_time_ms: i32,
        error_code: i16,
        error_message: Option<StrBytes> = empty(),
        resources: Vec<DescribeAclsResource>,
    }
    struct DescribeAclsResource {
        resource_type: i8,
        resource_name: StrBytes,
        pattern_type: i8 [1..] = LITERAL,
        acls: Vec<AclDescription>,
    }
    struct AclDescription {
        principal: StrBytes,
        host: StrBytes,
        operation: i8,
        permission_type: i8,
    }

    struct CreateAclsRequest {
        creations: Vec<AclCreation>,
    }
    struct AclCreation {
        resource_type: i8,
        resource_name: StrBytes,
        resource_pattern_type: i8 [1..] = LITERAL,
        principal: StrBytes,
        host: StrBytes,
        operation: i8,
        permission_type: i8,
    }

    struct CreateAclsResponse {
        throttle_time_ms: i32,
        results: Vec<AclCreationResult>,
    }
    struct AclCreationResult {
        error_code: i16,
        error_message: Option<StrBytes> = empty(),
    }

    struct DeleteAclsRequest {
        filters: Vec<DeleteAclsFilter>,
    }
    struct DeleteAclsFilter {
        resource_type_filter: i8,
        resource_name_filter: Option<StrBytes> = empty(),
        pattern_type_filter: i8 [1..] = LITERAL,
        principal_filter: Option<StrBytes> = empty(),
        host_filter: Option<StrBytes> = empty(),
        operation: i8,
        permission_type: i8,
    }

    struct DeleteAclsResponse {
        throttle_time_ms: i32,
        filter_results: Vec<DeleteAclsFilterResult>,
    }
    struct DeleteAclsFilterResult {
        error_code: i16,
        error_message: Option<StrBytes> = empty(),
        matching_acls: Vec<DeleteAclsMatchingAcl>,
    }
    struct DeleteAclsMatchingAcl {
        error_code: i16,
        error_message: Option<StrBytes> = empty(),
        resource_type: i8,
        resource_name: StrBytes,
        pattern_type: i8 [1..] = LITERAL,
        principal: StrBytes,
        host: StrBytes,
        operation: i8,
        permission_type: i8,
    }
}
