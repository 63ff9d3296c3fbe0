//! `/metrics`, for Prometheus.

mod broker;
mod page;

use std::sync::Arc;

use axum::extract::{Extension, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use klamm_broker::Visitor;
use klamm_replication::blocking;
use klamm_security::acl::{Operation, Resource};

use self::page::Page;
use crate::connections::Remote;
use crate::failure::Failure;
use crate::login::{self, Identity};
use crate::site::Site;

pub(crate) async fn scrape(
    State(site): State<Arc<Site>>,
    Extension(remote): Extension<Remote>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Failure> {
    let identity = Identity::of(&site, &remote, &headers).await?;
    let principal = identity.ok_or_else(|| login::required(&site, &remote))?.principal().clone();
    let visitor = Visitor::User { principal, address: remote.address };
    let gateway = site.gateway()?.clone();
    if !gateway.allows(&visitor, Operation::Describe, Resource::Cluster) {
        let message = "Metrics need the right to describe the cluster.";
        return Err(Failure::new(StatusCode::FORBIDDEN, "CLUSTER_AUTHORIZATION_FAILED", message));
    }
    let text = blocking(move || {
        let mut page = Page::default();
        let is_visible =
            |topic: &str| gateway.allows(&visitor, Operation::Describe, Resource::Topic(topic));
        broker::write(&mut page, &gateway, is_visible);
        page.into_text()
    });
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.await))
}
