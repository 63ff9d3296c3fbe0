//! AlterBalance: starts a plan exactly as it is given, changes its pace, or cancels it.

use klamm_metadata::{Balance, Move, Pace};
use klamm_protocol::messages::operations::{CANCEL, PACE, PlannedMove, START};
use klamm_protocol::messages::{AlterBalanceRequest, AlterBalanceResponse};
use klamm_protocol::{ApiError, BrokerId, TopicId};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::shared::code_and_message;
use crate::balancing::{new_balance, start};

pub(super) async fn handle(
    context: &Context<'_>,
    request: AlterBalanceRequest,
) -> AlterBalanceResponse {
    let (error_code, error_message) = code_and_message(&alter(context, &request).await);
    AlterBalanceResponse { error_code, error_message }
}

async fn alter(context: &Context<'_>, request: &AlterBalanceRequest) -> Result<(), ApiError> {
    context.authorize(Operation::Alter, Resource::Cluster)?;
    let (services, drained) = (context.services, brokers(&request.aim.drained));
    let pace = |Pace { bytes_per_second, concurrency }| Pace {
        bytes_per_second: positive(request.bytes_per_second).unwrap_or(bytes_per_second),
        concurrency: positive(request.concurrency.into()).map_or(concurrency, |it| it as usize),
    };
    match request.action {
        START => {
            let moves = request.moves.iter().map(read_move).collect();
            let balance = new_balance(services, request.id, request.aim.purpose(), moves);
            start(services, &Balance { pace: pace(balance.pace), ..balance }, &drained).await
        }
        PACE => services.admin.pace_balance(pace).await,
        CANCEL => services.admin.cancel_balance(request.id, &drained).await,
        other => Err(ApiError::invalid_request(format!("Unknown action {other}"))),
    }
}

fn read_move(planned: &PlannedMove) -> Move {
    Move {
        partition: (TopicId(planned.topic_id), planned.partition),
        from: brokers(&planned.from),
        to: brokers(&planned.to),
        bytes: positive(planned.bytes).unwrap_or(0),
    }
}

fn brokers(ids: &[i32]) -> Vec<BrokerId> {
    ids.iter().copied().map(BrokerId).collect()
}

fn positive(field: i64) -> Option<u64> {
    field.try_into().ok().filter(|&value| value > 0)
}
