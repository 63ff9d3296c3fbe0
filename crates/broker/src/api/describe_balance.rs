//! DescribeBalance: how far the running plan has come, or how the last one ended.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use klamm_controller::{Holdup, holdup};
use klamm_metadata::{BalanceState, ClusterImage, Move, MoveState};
use klamm_protocol::messages::{DescribeBalanceRequest, DescribeBalanceResponse};
use klamm_protocol::{ApiError, BrokerId, TopicPartition};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use crate::balancing::replica_sizes;

pub(super) async fn handle(
    context: &Context<'_>,
    request: DescribeBalanceRequest,
) -> DescribeBalanceResponse {
    answer(context, request).await.unwrap_or_else(|error| {
        DescribeBalanceResponse::default()
            .with_error_code(error.code.code())
            .with_error_message(error.wire_message())
    })
}

async fn answer(
    context: &Context<'_>,
    _: DescribeBalanceRequest,
) -> Result<DescribeBalanceResponse, ApiError> {
    context.authorize(Operation::Describe, Resource::Cluster)?;
    let image = context.services.admin.current_image().await?;
    let Some(balance) = image.balance() else {
        return Ok(DescribeBalanceResponse::default().with_state("none".into()));
    };
    let moves_in =
        |state| Vec::from_iter(balance.moves.iter().filter(|it| it.state(&image) == state));
    let [waiting, under_way, made, skipped] =
        [MoveState::Waiting, MoveState::UnderWay, MoveState::Made, MoveState::Skipped]
            .map(moves_in);
    let bytes =
        |moves: &[&Move]| moves.iter().map(|it| it.bytes_to_copy()).fold(0, u64::saturating_add);
    let holdups =
        waiting.iter().chain(&under_way).filter_map(|it| holdup(&image, it)).map(|it| match it {
            Holdup::NoLeader => "a partition has no leader".to_owned(),
            Holdup::Broker(id) => format!("broker {id} is not serving"),
        });
    let holdups = BTreeSet::from_iter(holdups);
    let state = match balance.state {
        BalanceState::Running => "running",
        BalanceState::Cancelling => "cancelling",
        BalanceState::Finished => "finished",
        BalanceState::Cancelled => "cancelled",
    };
    let wanted = [&waiting, &under_way, &made].map(|moves| bytes(moves));
    let copied = wanted[2].saturating_add(bytes_so_far(context, &image, &under_way).await);
    Ok(
        DescribeBalanceResponse::default()
            .with_state(state.into())
            .with_id(balance.id)
            .with_purpose(balance.purpose.clone().into())
            .with_elapsed_ms(
                context.services.node.clock.now().since(balance.started).as_millis() as i64
            )
            .with_bytes_per_second(balance.pace.bytes_per_second as i64)
            .with_moves((balance.moves.len() + balance.made + balance.skipped) as i32)
            .with_made((made.len() + balance.made) as i32)
            .with_skipped((skipped.len() + balance.skipped) as i32)
            .with_under_way(under_way.len() as i32)
            .with_bytes(wanted.into_iter().fold(0, u64::saturating_add) as i64)
            .with_bytes_copied(copied as i64)
            .with_holdups(holdups.into_iter().map(Into::into).collect()),
    )
}

/// What the new replicas of these moves hold, up to the size that was planned for.
async fn bytes_so_far(context: &Context<'_>, image: &ClusterImage, moves: &[&Move]) -> u64 {
    let mut planned = BTreeMap::<BrokerId, BTreeMap<TopicPartition, u64>>::new();
    for it in moves {
        let topic = image.topic_by_id(it.partition.0).expect("its move is under way");
        for id in it.added() {
            planned
                .entry(id)
                .or_default()
                .insert(TopicPartition::new(topic.name.clone(), it.partition.1), it.bytes);
        }
    }
    let of_brokers = planned.iter().map(|(&id, planned)| async move {
        let sizes = replica_sizes(context.services, id, &planned.keys().cloned().collect()).await;
        planned
            .iter()
            .filter_map(|(partition, bytes)| Some(*sizes.get(partition)?.min(bytes)))
            .sum::<u64>()
    });
    join_all(of_brokers).await.into_iter().sum()
}
