//! `/metrics`, for Prometheus.

mod broker;
mod cluster;
mod page;

use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use klamm_blocking::blocking;
use klamm_security::acl::{Operation, Resource};
use serde::Deserialize;
use tokio::time::timeout;

use self::cluster::Snapshot;
use self::page::Page;
use crate::failure::Failure;
use crate::history::Sight;
use crate::input::Params;
use crate::viewer::Viewer;
use crate::visit::Wait;

#[derive(Deserialize)]
pub(crate) struct Query {
    #[serde(default)]
    scope: Scope,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Scope {
    Broker,
    #[default]
    Cluster,
}

pub(crate) async fn scrape(
    viewer: Viewer,
    Params(query): Params<Query>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Failure> {
    viewer.require(Operation::Describe, Resource::Cluster)?;
    let site = viewer.site.clone();
    let _turn = site.list_turn().await;
    // A broker that is cut off from the cluster still reports on itself.
    let snapshot = match query.scope {
        Scope::Cluster => snapshot(&viewer, cluster_allowance(&headers)).await,
        Scope::Broker => None,
    };
    let text = blocking(move || {
        let mut page = Page::default();
        broker::write(&mut page, &viewer.gateway, |topic| viewer.sees_topic(topic));
        snapshot.iter().for_each(|snapshot| snapshot.write(&mut page));
        page.into_text()
    });
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.await))
}

async fn snapshot(viewer: &Viewer, allowance: Option<Duration>) -> Option<Snapshot> {
    let (client, allowance) = (viewer.client(Wait::Barely), allowance.unwrap_or(Duration::MAX));
    let cause = match timeout(allowance, Snapshot::take(&client)).await {
        Ok(Ok(snapshot)) => return Some(snapshot),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("it took over {allowance:?}. Check the brokers, or raise scrape_timeout"),
    };
    tracing::warn!("A scrape lacks the kafka_* metrics, as reading the cluster failed: {cause}");
    None
}

/// Most of the time that Prometheus will wait. The rest is for writing and sending the page.
fn cluster_allowance(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get("x-prometheus-scrape-timeout-seconds")?.to_str().ok()?;
    Duration::try_from_secs_f64(seconds.parse::<f64>().ok()? * 0.8).ok()
}
