//! InitProducerId: gives an idempotent producer a new id, at epoch 0.

use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_protocol::ErrorCode;

use super::Context;

pub(super) async fn handle(
    context: &Context<'_>,
    request: InitProducerIdRequest,
) -> InitProducerIdResponse {
    let id = if request.transactional_id.is_some()
        || (request.producer_id.0 == -1) != (request.producer_epoch == -1)
    {
        Err(ErrorCode::InvalidRequest)
    } else {
        context.services.producer_ids.next().await
    };
    let response = InitProducerIdResponse::default();
    match id {
        Ok(id) => response.with_producer_id(id.0.into()).with_producer_epoch(0),
        Err(error) => response.with_error_code(error.code()).with_producer_epoch(-1),
    }
}
