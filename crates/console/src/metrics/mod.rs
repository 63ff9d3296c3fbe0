//! `/metrics`, for Prometheus.

mod broker;
mod cluster;
mod page;

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use klamm_replication::blocking;
use klamm_security::acl::{Operation, Resource};
use serde::Deserialize;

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
) -> Result<impl IntoResponse, Failure> {
    viewer.require(Operation::Describe, Resource::Cluster)?;
    let site = viewer.site.clone();
    let _turn = site.list_turn().await;
    // A broker that is cut off from the cluster still reports on itself.
    let snapshot = match query.scope {
        Scope::Cluster => Snapshot::take(&viewer.client(Wait::Barely)).await.ok(),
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
