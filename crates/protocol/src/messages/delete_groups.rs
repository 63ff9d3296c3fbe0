//! DeleteGroups. The library lacks version 3.

use super::declare::*;

api!(42: DeleteGroupsRequest -> DeleteGroupsResponse, versions 0..=3, flexible from 2);

structures! {
    struct DeleteGroupsRequest {
        groups_names: Vec<GroupId>,
    }

    struct DeleteGroupsResponse {
        throttle_time_ms: i32,
        results: Vec<DeletableGroupResult>,
    }
    struct DeletableGroupResult {
        group_id: GroupId,
        error_code: i16,
        error_message: Option<StrBytes> [3..],
    }
}
