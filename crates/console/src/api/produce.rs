//! Writes one message.

use axum::Json;
use klamm_client::NewRecord;
use klamm_protocol::{Clock, SystemClock};
use serde::{Deserialize, Serialize};

use super::Reply;
use crate::input::Body;
use crate::viewer::Viewer;
use crate::visit::Wait;
use crate::wire::{Decimal, Given};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Message {
    topic: String,
    partition: Option<i32>,
    key: Option<Given>,
    value: Option<Given>,
    #[serde(default)]
    headers: Vec<Header>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    key: String,
    value: Option<Given>,
}

#[derive(Serialize)]
pub(crate) struct Placed {
    partition: i32,
    offset: Decimal,
}

pub(crate) async fn produce(viewer: Viewer, Body(message): Body<Message>) -> Reply<Placed> {
    let bytes = |given: Option<Given>| given.map(|given| given.0);
    let headers = message.headers.into_iter().map(|it| (it.key.into(), bytes(it.value)));
    let record = NewRecord {
        timestamp: SystemClock.now(),
        key: bytes(message.key),
        value: bytes(message.value),
        headers: headers.collect(),
    };
    let (client, topic) = (viewer.client(Wait::Patiently), message.topic.as_str().into());
    let (partition, offset) = client.produce(&topic, message.partition, &record).await?;
    Ok(Json(Placed { partition, offset: Decimal(offset) }))
}
