//! Who a request is from.

use klamm_protocol::messages::SyncGroupRequest;

/// Where a request to join came from.
#[derive(Clone, Copy, Debug)]
pub struct Client<'a> {
    pub id: &'a str,
    pub host: &'a str,
    /// The version of the request.
    pub version: i16,
}

/// Who a request says it is from. A client that only stores offsets has no member id, and
/// generation -1. In a consumer group the generation is the member's epoch.
#[derive(Clone, Copy, Debug)]
pub struct Caller<'a> {
    pub group_id: &'a str,
    pub member_id: &'a str,
    pub instance_id: Option<&'a str>,
    pub generation: i32,
}

impl<'a> From<&'a SyncGroupRequest> for Caller<'a> {
    fn from(sync: &'a SyncGroupRequest) -> Self {
        Self {
            group_id: &sync.group_id,
            member_id: &sync.member_id,
            instance_id: sync.group_instance_id.as_deref(),
            generation: sync.generation_id,
        }
    }
}
