//! UnregisterBroker: forgets a broker. Unlike Kafka, it refuses one that runs or has replicas.

use klamm_protocol::messages::{UnregisterBrokerRequest, UnregisterBrokerResponse};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::code_and_message;

pub(super) async fn handle(
    context: &Context<'_>,
    request: UnregisterBrokerRequest,
) -> UnregisterBrokerResponse {
    let outcome = match context.authorize(Operation::Alter, Resource::Cluster) {
        Ok(()) => context.services.admin.unregister(request.broker_id.into()).await,
        Err(denied) => Err(denied.into()),
    };
    let (code, message) = code_and_message(&outcome);
    UnregisterBrokerResponse::default().with_error_code(code).with_error_message(message)
}
