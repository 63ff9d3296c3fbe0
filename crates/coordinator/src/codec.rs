//! The primitive types that the keys and values of Kafka's internal topics are made of.

use bytes::{Buf, BufMut};

/// A record of an internal topic.
pub trait StateRecord: Sized {
    fn encode_key(&self, key: &mut Writer) -> Result<(), TooLong>;

    /// Writes nothing for a tombstone.
    fn encode_value(&self, value: &mut Writer) -> Result<(), TooLong>;

    /// Gives `None` for a type or version of record that is unknown here, which a load skips.
    fn decode(key: Reader, value: Option<Reader>) -> Result<Option<Self>, Malformed>;
}

/// A field does not fit its length prefix.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a field is too long to be stored")]
pub struct TooLong;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("it ends in the middle of a field")]
    Truncated,
    #[error("a required field is null")]
    Null,
    #[error("a string is not UTF-8")]
    NotUtf8,
    #[error("a number is out of range")]
    OutOfRange,
}

impl From<bytes::TryGetError> for Malformed {
    fn from(_: bytes::TryGetError) -> Self {
        Self::Truncated
    }
}

/// Writes fields, with fixed-width length prefixes unless a flexible version opens them.
pub struct Writer {
    bytes: Vec<u8>,
    flexible: bool,
}

impl Default for Writer {
    fn default() -> Self {
        Self { bytes: Vec::with_capacity(128), flexible: false }
    }
}

impl Writer {
    /// The most bytes that a string can have.
    pub const MAX_STRING: usize = i16::MAX as usize;

    /// For the content of a tagged field.
    pub fn flexible() -> Self {
        Self { bytes: Vec::new(), flexible: true }
    }

    /// Writes the version that opens a value. See [`Reader::version`].
    pub fn version(&mut self, version: i16, first_flexible: i16) {
        self.i16(version);
        self.flexible = version >= first_flexible;
    }

    pub fn i8(&mut self, value: i8) {
        self.bytes.put_i8(value);
    }

    pub fn i16(&mut self, value: i16) {
        self.bytes.put_i16(value);
    }

    pub fn i32(&mut self, value: i32) {
        self.bytes.put_i32(value);
    }

    pub fn i64(&mut self, value: i64) {
        self.bytes.put_i64(value);
    }

    pub fn string(&mut self, text: &str) -> Result<(), TooLong> {
        let length = text.len().try_into().map_err(|_| TooLong)?;
        if self.flexible {
            self.varint(text.len() + 1)
        } else {
            self.i16(length)
        }
        self.bytes.put_slice(text.as_bytes());
        Ok(())
    }

    pub fn nullable_string(&mut self, text: Option<&str>) -> Result<(), TooLong> {
        match text {
            Some(text) => self.string(text)?,
            None if self.flexible => self.varint(0),
            None => self.i16(-1),
        }
        Ok(())
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Result<(), TooLong> {
        self.count(bytes.len())?;
        self.bytes.put_slice(bytes);
        Ok(())
    }

    /// The length of an array, which its elements follow.
    pub fn count(&mut self, count: usize) -> Result<(), TooLong> {
        let fixed = count.try_into().map_err(|_| TooLong)?;
        if self.flexible {
            self.varint(count + 1)
        } else {
            self.i32(fixed)
        }
        Ok(())
    }

    pub fn null_array(&mut self) {
        if self.flexible { self.varint(0) } else { self.i32(-1) }
    }

    /// Ends a structure with its tagged fields, in order of tag. Only flexible versions have any.
    pub fn tagged_fields(&mut self, fields: &[(usize, Vec<u8>)]) {
        if self.flexible {
            self.varint(fields.len());
            for (tag, field) in fields {
                self.varint(*tag);
                self.varint(field.len());
                self.bytes.put_slice(field);
            }
        }
    }

    /// What has been written, unless that is nothing.
    pub fn written(&self) -> Option<&[u8]> {
        (!self.bytes.is_empty()).then_some(&self.bytes)
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.flexible = false;
    }

    fn varint(&mut self, mut value: usize) {
        while value >= 0x80 {
            self.bytes.put_u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.put_u8(value as u8);
    }
}

/// Reads fields from untrusted bytes, without allocating.
pub struct Reader<'a> {
    rest: &'a [u8],
    flexible: bool,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, flexible: false }
    }

    /// Reads the version that opens a value. From `first_flexible` on, lengths are varints and
    /// each structure ends with tagged fields.
    pub fn version(&mut self, first_flexible: i16) -> Result<i16, Malformed> {
        let version = self.i16()?;
        self.flexible = version >= first_flexible;
        Ok(version)
    }

    pub fn i8(&mut self) -> Result<i8, Malformed> {
        Ok(self.rest.try_get_i8()?)
    }

    pub fn i16(&mut self) -> Result<i16, Malformed> {
        Ok(self.rest.try_get_i16()?)
    }

    pub fn i32(&mut self) -> Result<i32, Malformed> {
        Ok(self.rest.try_get_i32()?)
    }

    pub fn i64(&mut self) -> Result<i64, Malformed> {
        Ok(self.rest.try_get_i64()?)
    }

    pub fn string(&mut self) -> Result<&'a str, Malformed> {
        self.nullable_string()?.ok_or(Malformed::Null)
    }

    pub fn nullable_string(&mut self) -> Result<Option<&'a str>, Malformed> {
        let length =
            if self.flexible { self.compact_length()? } else { self.i16()?.try_into().ok() };
        let Some(length) = length else { return Ok(None) };
        str::from_utf8(self.take(length)?).map(Some).map_err(|_| Malformed::NotUtf8)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.count()?;
        self.take(length)
    }

    /// The length that an array claims, which is no measure of the memory to reserve for it.
    pub fn count(&mut self) -> Result<usize, Malformed> {
        self.nullable_count()?.ok_or(Malformed::Null)
    }

    pub fn nullable_count(&mut self) -> Result<Option<usize>, Malformed> {
        if self.flexible { self.compact_length() } else { Ok(self.i32()?.try_into().ok()) }
    }

    /// Ends a structure, passing each of its tagged fields to `visit` with its tag.
    pub fn tagged_fields(
        &mut self,
        mut visit: impl FnMut(usize, Self) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let count = if self.flexible { self.varint()? } else { 0 };
        for _ in 0..count {
            let (tag, size) = (self.varint()?, self.varint()?);
            visit(tag, Self { rest: self.take(size)?, flexible: true })?;
        }
        Ok(())
    }

    pub fn skip_tagged_fields(&mut self) -> Result<(), Malformed> {
        self.tagged_fields(|_, _| Ok(()))
    }

    fn compact_length(&mut self) -> Result<Option<usize>, Malformed> {
        Ok(self.varint()?.checked_sub(1))
    }

    fn varint(&mut self) -> Result<usize, Malformed> {
        let mut value = 0;
        for shift in [0, 7, 14, 21, 28] {
            let byte = self.rest.try_get_u8()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed::OutOfRange)
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        self.rest.split_off(..length).ok_or(Malformed::Truncated)
    }
}
