//! The lines of a scan's reply.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Serialize;

use super::sieve::Message;
use crate::failure::Failure;
use crate::wire::Decimal;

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
