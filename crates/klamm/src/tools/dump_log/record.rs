//! Prints one record of a batch.

use std::io::{self, Write};

use klamm_protocol::records::{Batch, BatchHeader, LegacyFormat, Record, TimestampType};

use super::stored::{self, Decoder};
use crate::tools::java::joined;

pub(super) enum Contents {
    Hidden,
    Text,
    Decoded(Decoder),
    /// Klamm's own form, which has the values of headers too.
    Quoted,
}

pub(super) struct RecordFormat {
    pub(super) contents: Contents,
    pub(super) has_metadata: bool,
}

impl RecordFormat {
    pub(super) fn write(
        &self,
        batch: &Batch<'_>,
        record: &Record<'_>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let header = batch.header();
        let mut fields = Vec::new();
        if self.has_metadata {
            fields.push(format!("offset: {}", record.offset));
            fields.push(format!("{}: {}", timestamp_type(header), record.timestamp));
            if !matches!(self.contents, Contents::Quoted) {
                fields.push(sizes_and_sequence(header, record));
            }
            fields.extend(header.is_control().then(|| control(batch, record)));
        }
        if !header.is_control() {
            fields.extend(self.contents(record));
        }
        if fields.is_empty() { writeln!(out) } else { writeln!(out, "| {}", fields.join(" ")) }
    }

    fn contents(&self, record: &Record<'_>) -> Vec<String> {
        let (key, value) = match self.contents {
            Contents::Hidden => (None, None),
            Contents::Text => (record.key.map(text), record.value.map(text)),
            Contents::Decoded(decoder) => stored::describe(decoder, record),
            Contents::Quoted => {
                let pair = format!("key: {} value: {}", quoted(record.key), quoted(record.value));
                let headers = record.headers.clone().map(|header| {
                    format!("header: {}={}", quoted(Some(header.key)), quoted(header.value))
                });
                return std::iter::once(pair).chain(headers).collect();
            }
        };
        let key = key.map(|key| format!("key: {key}"));
        key.into_iter().chain(value.map(|value| format!("payload: {value}"))).collect()
    }
}

pub(super) fn timestamp_type(header: &BatchHeader) -> &'static str {
    match (header.legacy_format(), header.timestamp_type()) {
        (Some(LegacyFormat::V0), _) => "NoTimestampType",
        (_, TimestampType::CreateTime) => "CreateTime",
        (_, TimestampType::LogAppendTime) => "LogAppendTime",
    }
}

fn sizes_and_sequence(header: &BatchHeader, record: &Record<'_>) -> String {
    let size = |field: Option<&[u8]>| field.map_or(-1, |bytes| bytes.len() as i64);
    let sizes = format!("keySize: {} valueSize: {}", size(record.key), size(record.value));
    if header.is_wrapper() {
        return sizes;
    }
    if header.legacy_format().is_some() {
        // The records of a batch with a wrong checksum are not printed.
        return format!("{sizes} isValid: true crc: {}", header.crc());
    }
    let sequence = match header.base_sequence() {
        ..0 => -1,
        base => base.wrapping_add((record.offset - header.base_offset()) as i32) & i32::MAX,
    };
    let keys = joined(record.headers.clone().map(|header| text(header.key)), ",");
    format!("{sizes} sequence: {sequence} headerKeys: [{keys}]")
}

fn control(batch: &Batch<'_>, record: &Record<'_>) -> String {
    let Some(marker) = batch.marker() else {
        return format!("controlKey: {}", quoted(record.key));
    };
    let outcome = format!("{:?}", marker.outcome).to_uppercase();
    format!("endTxnMarker: {outcome} coordinatorEpoch: {}", marker.coordinator_epoch)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// A client's bytes, escaped so that they stay on their line.
fn quoted(bytes: Option<&[u8]>) -> String {
    bytes.map_or("null".into(), |bytes| format!("{:?}", text(bytes)))
}
