//! Makes a plan.

use std::sync::Arc;

use klamm_blocking::blocking;
use klamm_controller::{Aim, DiskUsage, Proposal, propose};
use klamm_metadata::{Balance, BalanceState, ClusterImage, Move, Pace};
use klamm_protocol::ApiError;

use super::usage;
use crate::services::Services;

pub(crate) struct Planned {
    pub(crate) image: Arc<ClusterImage>,
    pub(crate) usage: DiskUsage,
    pub(crate) proposal: Proposal,
}

pub(crate) async fn plan(services: &Services, aim: Aim) -> Result<Planned, ApiError> {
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
