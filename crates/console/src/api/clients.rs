//! The software that uses the cluster, and the versions of each API that it sends.

use std::collections::BTreeMap;

use axum::Json;
use klamm_protocol::messages::describe_clients::VersionUse;
use klamm_protocol::messages::{ApiKey, api_name};
use serde::Serialize;

use super::Reply;
use crate::viewer::Viewer;
use crate::visit::Wait;

#[derive(Serialize)]
pub(crate) struct Clients {
    uses: Vec<Use>,
    /// Brokers whose counts are missing.
    unanswered: Vec<i32>,
}

#[derive(Serialize)]
struct Use {
    software: String,
    software_version: String,
    api: String,
    version: i16,
    /// Kafka 4 no longer serves this version.
    old: bool,
    requests: i64,
    client_id: String,
    host: String,
    since: i64,
}

impl From<VersionUse> for Use {
    fn from(used: VersionUse) -> Self {
        let oldest_in_kafka_4 = ApiKey::try_from(used.api_key).map(|api| api.valid_versions().min);
        Self {
            software: used.software_name.to_string(),
            software_version: used.software_version.to_string(),
            api: api_name(used.api_key),
            version: used.api_version,
            old: oldest_in_kafka_4.is_ok_and(|oldest| used.api_version < oldest),
            requests: used.requests,
            client_id: used.client_id.to_string(),
            host: used.client_host.to_string(),
            since: used.connected_at_ms,
        }
    }
}

pub(crate) async fn list(viewer: Viewer) -> Reply<Clients> {
    let (_turn, client) = (viewer.site.list_turn().await, viewer.client(Wait::Barely));
    let mut answers = client.version_uses().await?;
    // Every broker checks the same right, so this one's refusal stands for all.
    let own = answers.remove(&viewer.gateway.id()).transpose()?;
    let (mut uses, mut unanswered) = (own.unwrap_or_default(), Vec::new());
    for (broker, answer) in answers {
        match answer {
            Ok(more) => uses.extend(more),
            Err(_) => unanswered.push(broker.0),
        }
    }
    Ok(Json(Clients { uses: summed(uses), unanswered }))
}

/// Adds up the brokers' counts. Each sum names the latest connection that any broker saw.
fn summed(mut uses: Vec<VersionUse>) -> Vec<Use> {
    uses.sort_by_key(|used| used.connected_at_ms);
    let mut sums = BTreeMap::<_, VersionUse>::new();
    for mut used in uses {
        let software = (used.software_name.clone(), used.software_version.clone());
        let key = (software, used.api_key, used.api_version);
        used.requests += sums.get(&key).map_or(0, |earlier| earlier.requests);
        sums.insert(key, used);
    }
    sums.into_values().map(Use::from).collect()
}
