//! DescribeClients: which software has sent this broker which versions of each API.
//!
//! It is served only to the console, for a user who may describe the cluster.

use klamm_protocol::messages::DescribeClientsResponse;
use klamm_security::acl::{Operation, Resource};

use super::Context;
use crate::network::ClientKind;

pub(super) fn is_served(context: &Context<'_>) -> bool {
    context.version == 0 && context.client.kind != ClientKind::Connected
}

pub(super) fn handle(context: &Context<'_>) -> DescribeClientsResponse {
    let response = DescribeClientsResponse::default();
    match context.authorize(Operation::Describe, Resource::Cluster) {
        Ok(()) => response.with_uses(context.services.client_usage.describe()),
        Err(denied) => response.with_error_code(denied.code()),
    }
}
