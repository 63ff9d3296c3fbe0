//! JoinGroup: waits for the group's next generation, and gives its leader the members.
//!
//! v0 has no rebalance timeout. From v4 a dynamic member is first refused with the id to use. A
//! refusal's protocol name is null from v7, and empty before.

use std::net::IpAddr;

use kafka_protocol::messages::{JoinGroupRequest, JoinGroupResponse};
use klamm_groups::Client;

use super::Context;

pub(super) async fn handle(context: &Context<'_>, request: JoinGroupRequest) -> JoinGroupResponse {
    let host = host(context.client.address.ip());
    let client = Client { id: &context.client_id, host: &host, version: context.version };
    let mut response = context.services.groups.join(&request, client).await;
    if context.version < 7 {
        response.protocol_name.get_or_insert_default();
    }
    response
}

/// An address as Java prints it, which is how the group tools show a member's host.
fn host(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V4(address) => format!("/{address}"),
        IpAddr::V6(address) => {
            format!("/{}", address.segments().map(|it| format!("{it:x}")).join(":"))
        }
    }
}
