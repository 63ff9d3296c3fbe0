//! How a state machine's records become those of its topic.

use klamm_protocol::messages::{Malformed, Stored, TooLong};
use klamm_protocol::records::{Header, Record};

/// A record of an internal topic.
pub trait StateRecord: Sized {
    /// Sets no value for a tombstone.
    fn encode(&self, out: &mut RawRecord) -> Result<(), TooLong>;

    /// Gives `None` for a type or version of record that is unknown here, which a load skips.
    fn decode(raw: &RawRecord) -> Result<Option<Self>, Malformed>;
}

/// A record as its topic holds it. A part that it lacks is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RawRecord {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
    /// The value of the header `klamm.topic.id`. Kafka and other readers pass over headers.
    pub topic_id: Vec<u8>,
}

const TOPIC_ID: &[u8] = b"klamm.topic.id";

impl RawRecord {
    pub fn set_key(&mut self, kind: i16, key: &impl Stored) -> Result<(), TooLong> {
        key.write(kind, &mut self.key)
    }

    pub fn set_value(&mut self, version: i16, value: &impl Stored) -> Result<(), TooLong> {
        value.write(version, &mut self.value)
    }

    /// The type of the record, which opens its key.
    pub fn kind(&self) -> Result<i16, Malformed> {
        self.key.first_chunk().copied().map(i16::from_be_bytes).ok_or(Malformed::Truncated)
    }

    /// The value after `convert`: `Some(None)` for a tombstone, and `None` for an unknown version.
    pub fn value<V: Stored, T>(
        &self,
        convert: impl FnOnce(V) -> Result<T, Malformed>,
    ) -> Result<Option<Option<T>>, Malformed> {
        if self.value.is_empty() {
            return Ok(Some(None));
        }
        V::read(&self.value)?.map(|value| convert(value).map(Some)).transpose()
    }

    pub(crate) fn clear(&mut self) {
        self.key.clear();
        self.value.clear();
        self.topic_id.clear();
    }

    pub(crate) fn copy_from(&mut self, mut record: Record<'_>) {
        let header = record.headers.find(|header| header.key == TOPIC_ID);
        self.clear();
        self.key.extend(record.key.unwrap_or_default());
        self.value.extend(record.value.unwrap_or_default());
        self.topic_id.extend(header.and_then(|header| header.value).unwrap_or_default());
    }

    pub(crate) fn header(&self) -> Option<Header<'_>> {
        (!self.topic_id.is_empty()).then_some(Header { key: TOPIC_ID, value: Some(&self.topic_id) })
    }

    /// The bytes of its parts, with the header's key and two lengths.
    pub(crate) fn size(&self) -> usize {
        let header = self.header().map_or(0, |header| 2 + header.key.len() + self.topic_id.len());
        self.key.len() + self.value.len() + header
    }
}
