//! The lines of a scan's reply.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Serialize;

use crate::failure::Failure;
use crate::wire::{Decimal, Shown};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(super) enum Event<'a> {
    Progress(Progress),
    Message(Message<'a>),
    Done {
        reason: Reason,
        #[serde(flatten)]
        progress: Progress,
        resume: Option<BTreeMap<i32, Decimal>>,
    },
    Error {
        error: Failure,
    },
}

#[derive(Serialize)]
pub(super) struct Message<'a> {
    pub(super) partition: i32,
    pub(super) offset: Decimal,
    pub(super) time: i64,
    pub(super) key: Option<Shown<'a>>,
    pub(super) value: Option<Shown<'a>>,
    pub(super) headers: Vec<Header<'a>>,
}

#[derive(Serialize)]
pub(super) struct Header<'a> {
    pub(super) key: Cow<'a, str>,
    pub(super) value: Option<Shown<'a>>,
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Progress {
    pub(super) scanned: i64,
    pub(super) total: Option<i64>,
    pub(super) bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Reason {
    End,
    Limit,
    Budget,
}

impl Event<'_> {
    pub(super) fn line(&self) -> Bytes {
        let mut line = serde_json::to_vec(self).expect("an event is plain data");
        line.push(b'\n');
        line.into()
    }
}
