//! Throughput and lag over time.

use axum::Json;
use klamm_security::acl::{Operation, Resource};
use serde::Deserialize;

use super::Reply;
use crate::failure::Failure;
use crate::history::Chart;
use crate::input::Params;
use crate::viewer::Viewer;

#[derive(Deserialize)]
pub(crate) struct Which {
    topic: Option<String>,
    group: Option<String>,
}

pub(crate) async fn chart(viewer: Viewer, Params(which): Params<Which>) -> Reply<Chart> {
    let history = viewer.site.sampler.history();
    Ok(Json(match (which.topic, which.group) {
        (None, None) => history.throughput(&viewer, |topic| !topic.is_internal()),
        (Some(name), None) => {
            viewer.require(Operation::Describe, Resource::Topic(&name))?;
            history.throughput(&viewer, |topic| **topic == name)
        }
        (None, Some(group)) => {
            viewer.require(Operation::Describe, Resource::Group(&group))?;
            history.group(&viewer, &group)
        }
        (Some(_), Some(_)) => return Err(Failure::invalid("Give a topic or a group, not both.")),
    }))
}
