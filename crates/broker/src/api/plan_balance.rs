//! PlanBalance: the moves that would even out the cluster, empty brokers or change a replication
//! factor. It changes nothing.
//!
//! A plan names every topic, so it needs the right that carrying it out does.

use klamm_controller::{Aim, Load, MAX_MOVES};
use klamm_metadata::Move;
use klamm_protocol::messages::operations::{BrokerLoad, PlannedBroker, PlannedMove};
use klamm_protocol::messages::{PlanBalanceRequest, PlanBalanceResponse};
use klamm_protocol::{ApiError, BrokerId};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use crate::balancing::{self, Planned};

pub(super) async fn handle(
    context: &Context<'_>,
    request: PlanBalanceRequest,
) -> PlanBalanceResponse {
    answer(context, request).await.unwrap_or_else(|error| {
        PlanBalanceResponse::default()
            .with_error_code(error.code.code())
            .with_error_message(error.wire_message())
    })
}

async fn answer(
    context: &Context<'_>,
    request: PlanBalanceRequest,
) -> Result<PlanBalanceResponse, ApiError> {
    context.authorize(Operation::Alter, Resource::Cluster)?;
    let aim = if !request.drained.is_empty() {
        Aim::Drain(request.drained.into_iter().map(BrokerId).collect())
    } else if !request.topics.is_empty() {
        let topics = request.topics.iter().map(|name| name.as_str().into());
        Aim::Factor(topics.collect(), request.replication_factor.try_into().unwrap_or(0))
    } else {
        Aim::Balance
    };
    let Planned { image, usage, proposal } = balancing::plan(context.services, aim).await?;
    let describe_move = |planned: &Move| {
        let (topic_id, partition) = planned.partition;
        let topic = image.topic_by_id(topic_id).expect("the plan was made from this image");
        let [from, to] =
            [&planned.from, &planned.to].map(|ids| ids.iter().map(|id| id.0).collect());
        let (topic, bytes) = (topic.name.to_string().into(), planned.bytes as i64);
        PlannedMove { topic, topic_id: topic_id.0, partition, from, to, bytes }
    };
    let brokers = proposal.loads.iter().map(|(id, loads)| {
        let [before, after] = loads.map(describe_load);
        PlannedBroker {
            id: id.0,
            before,
            after,
            is_full: usage.room.get(id).is_some_and(|room| room.total < 0),
        }
    });
    Ok(PlanBalanceResponse::default()
        .with_moves(proposal.moves.iter().take(MAX_MOVES).map(describe_move).collect())
        .with_total_moves(proposal.moves.len() as i32)
        .with_total_bytes(proposal.moves.iter().map(Move::bytes_to_copy).sum::<u64>() as i64)
        .with_brokers(brokers.collect()))
}

fn describe_load(Load { replicas, leaders, bytes }: Load) -> BrokerLoad {
    BrokerLoad { replicas: replicas as i32, leaders: leaders as i32, bytes: bytes as i64 }
}
