//! Makes a plan, and starts it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_blocking::blocking;
use klamm_controller::{Aim, DiskUsage, Proposal, propose};
use klamm_metadata::{Balance, BalanceState, ClusterImage, Move, Pace};
use klamm_protocol::messages::UnregisterBrokerRequest;
use klamm_protocol::{ApiError, BrokerId};
use tokio::time::timeout;

use super::usage;
use crate::services::Services;

const CONNECT_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Planned {
    pub(crate) image: Arc<ClusterImage>,
    pub(crate) usage: DiskUsage,
    pub(crate) proposal: Proposal,
}

pub(crate) async fn plan(services: &Services, aim: Aim) -> Result<Planned, ApiError> {
    check_all_can_move(services).await?;
    let _turn = services.planning.lock().await;
    let image = services.admin.current_image().await?;
    let (usage, settings) = (usage::survey(services, &image).await, services.config());
    blocking(move || {
        let proposal = propose(&image, &settings, &usage, &aim)?;
        Ok(Planned { image, usage, proposal })
    })
    .await
}

/// A plan that starts now, at the broker's default pace.
pub(crate) fn new_balance(
    services: &Services,
    id: i64,
    purpose: String,
    moves: Vec<Move>,
) -> Balance {
    let config = services.config();
    Balance {
        id,
        purpose,
        is_automatic: false,
        started: services.node.clock.now(),
        pace: Pace {
            bytes_per_second: config.balance_throttle,
            concurrency: config.balance_concurrency,
        },
        state: BalanceState::Running,
        moves,
        made: 0,
        skipped: 0,
    }
}

pub(crate) async fn start(
    services: &Services,
    balance: &Balance,
    drained: &[BrokerId],
) -> Result<(), ApiError> {
    check_all_can_move(services).await?;
    services.admin.start_balance(balance, drained).await
}

/// Fails if a broker is of a release that would neither carry a plan out nor throttle it.
async fn check_all_can_move(services: &Services) -> Result<(), ApiError> {
    let others = Vec::from_iter(
        services.cluster.image().brokers().map(|it| it.id).filter(|&id| id != services.id),
    );
    let checks = others.into_iter().map(|id| async move {
        let peer = timeout(CONNECT_PATIENCE, services.node.peers.connect(id)).await.ok()?.ok()?;
        peer.negotiate::<UnregisterBrokerRequest>(&(0..=0)).is_err().then_some(id)
    });
    match join_all(checks).await.into_iter().flatten().next() {
        Some(id) => Err(ApiError::invalid_request(format!(
            "Broker {id} cannot take part in moves. Upgrade it first."
        ))),
        None => Ok(()),
    }
}
