//! How each type of field is laid out.

use bytes::{Bytes, TryGetError};
use kafka_protocol::messages::{BrokerId, GroupId, ProducerId, TopicName, TransactionalId};
use kafka_protocol::protocol::StrBytes;
use kafka_protocol::protocol::buf::{ByteBuf, ByteBufMut, NotEnoughBytesError};
use uuid::Uuid;

/// The most bytes that a string can have.
pub const MAX_STRING: usize = i16::MAX as usize;

/// An array's claimed length is no measure of the memory to reserve for it.
const MAX_RESERVED: usize = 1024;

/// A field does not fit its length prefix.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a field is too long for its length prefix")]
pub struct TooLong;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("it ends in the middle of a field")]
    Truncated,
    #[error("a required field is null")]
    Null,
    #[error("a number is out of range")]
    OutOfRange,
}

impl From<TryGetError> for Malformed {
    fn from(_: TryGetError) -> Self {
        Self::Truncated
    }
}

impl From<NotEnoughBytesError> for Malformed {
    fn from(_: NotEnoughBytesError) -> Self {
        Self::Truncated
    }
}

/// The version of the message that a field is in.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) version: i16,
    /// Lengths are varints, and each structure ends with its tagged fields.
    pub(super) is_flexible: bool,
}

pub(super) trait Field: Sized {
    fn put(&self, out: &mut impl ByteBufMut, layout: Layout) -> Result<(), TooLong>;

    fn get(input: &mut impl ByteBuf, layout: Layout) -> Result<Self, Malformed>;
}

/// A type of which `Option<Self>` is a field.
pub(super) trait Nullable: Sized {
    fn put_nullable(
        value: Option<&Self>,
        out: &mut impl ByteBufMut,
        layout: Layout,
    ) -> Result<(), TooLong>;

    fn get_nullable(input: &mut impl ByteBuf, layout: Layout) -> Result<Option<Self>, Malformed>;
}

impl<T: Nullable> Field for Option<T> {
    fn put(&self, out: &mut impl ByteBufMut, layout: Layout) -> Result<(), TooLong> {
        T::put_nullable(self.as_ref(), out, layout)
    }

    fn get(input: &mut impl ByteBuf, layout: Layout) -> Result<Self, Malformed> {
        T::get_nullable(input, layout)
    }
}

macro_rules! fixed_width {
    ($($type:ty: |$value:ident, $out:ident| $put:expr, |$input:ident| $get:expr;)*) => {$(
        impl Field for $type {
            fn put(&self, $out: &mut impl ByteBufMut, _: Layout) -> Result<(), TooLong> {
                let $value = *self;
                $put;
                Ok(())
            }

            fn get($input: &mut impl ByteBuf, _: Layout) -> Result<Self, Malformed> {
                Ok($get)
            }
        }
    )*};
}

fixed_width! {
    bool: |value, out| out.put_i8(value.into()), |input| input.try_get_i8()? != 0;
    i8: |value, out| out.put_i8(value), |input| input.try_get_i8()?;
    i16: |value, out| out.put_i16(value), |input| input.try_get_i16()?;
    i32: |value, out| out.put_i32(value), |input| input.try_get_i32()?;
    i64: |value, out| out.put_i64(value), |input| input.try_get_i64()?;
    u16: |value, out| out.put_u16(value), |input| input.try_get_u16()?;
    f64: |value, out| out.put_f64(value), |input| input.try_get_f64()?;
    BrokerId: |value, out| out.put_i32(value.0), |input| Self(input.try_get_i32()?);
    ProducerId: |value, out| out.put_i64(value.0), |input| Self(input.try_get_i64()?);
    Uuid: |value, out| out.put_u128(value.as_u128()), |input| Self::from_u128(input.try_get_u128()?);
}

/// A tagged field without content, which is true if it is there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flag(pub bool);

impl Field for Flag {
    fn put(&self, _: &mut impl ByteBufMut, _: Layout) -> Result<(), TooLong> {
        Ok(())
    }

    fn get(_: &mut impl ByteBuf, _: Layout) -> Result<Self, Malformed> {
        Ok(Self(true))
    }
}

impl Nullable for StrBytes {
    fn put_nullable(
        text: Option<&Self>,
        out: &mut impl ByteBufMut,
        layout: Layout,
    ) -> Result<(), TooLong> {
        let length = text.map_or(Ok(-1), |text| i16::try_from(text.len())).map_err(|_| TooLong)?;
        if layout.is_flexible {
            put_varint(out, text.map_or(0, |text| text.len() + 1));
        } else {
            out.put_i16(length);
        }
        out.put_slice(text.map_or(&[], |text| text.as_bytes()));
        Ok(())
    }

    fn get_nullable(input: &mut impl ByteBuf, layout: Layout) -> Result<Option<Self>, Malformed> {
        let length = if layout.is_flexible {
            get_varint(input)?.checked_sub(1)
        } else {
            input.try_get_i16()?.try_into().ok()
        };
        let Some(length) = length else { return Ok(None) };
        let text = lossy(input.try_get_bytes(length)?);
        if text.len() > MAX_STRING { Err(Malformed::OutOfRange) } else { Ok(Some(text)) }
    }
}

/// Kafka reads bytes that are not UTF-8 as replacement characters.
fn lossy(bytes: Bytes) -> StrBytes {
    StrBytes::from_utf8(bytes.clone())
        .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned().into())
}

/// A copy of `text`, for a field.
pub fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}

macro_rules! names {
    ($($name:ident),*) => {$(
        impl Nullable for $name {
            fn put_nullable(
                name: Option<&Self>,
                out: &mut impl ByteBufMut,
                layout: Layout,
            ) -> Result<(), TooLong> {
                StrBytes::put_nullable(name.map(|name| &name.0), out, layout)
            }

            fn get_nullable(
                input: &mut impl ByteBuf,
                layout: Layout,
            ) -> Result<Option<Self>, Malformed> {
                Ok(StrBytes::get_nullable(input, layout)?.map(Self))
            }
        }
    )*};
}

names!(GroupId, TopicName, TransactionalId);

impl Nullable for Bytes {
    fn put_nullable(
        bytes: Option<&Self>,
        out: &mut impl ByteBufMut,
        layout: Layout,
    ) -> Result<(), TooLong> {
        put_length(bytes.map(Self::len), out, layout)?;
        out.put_slice(bytes.map_or(&[], |bytes| bytes));
        Ok(())
    }

    fn get_nullable(input: &mut impl ByteBuf, layout: Layout) -> Result<Option<Self>, Malformed> {
        let Some(length) = get_length(input, layout)? else { return Ok(None) };
        Ok(Some(input.try_get_bytes(length)?))
    }
}

impl<T: Field> Nullable for Vec<T> {
    fn put_nullable(
        items: Option<&Self>,
        out: &mut impl ByteBufMut,
        layout: Layout,
    ) -> Result<(), TooLong> {
        put_length(items.map(Self::len), out, layout)?;
        items.into_iter().flatten().try_for_each(|item| item.put(out, layout))
    }

    fn get_nullable(input: &mut impl ByteBuf, layout: Layout) -> Result<Option<Self>, Malformed> {
        let Some(count) = get_length(input, layout)? else { return Ok(None) };
        let mut items = Self::with_capacity(count.min(MAX_RESERVED));
        for _ in 0..count {
            items.push(T::get(input, layout)?);
        }
        Ok(Some(items))
    }
}

macro_rules! required {
    ($($type:ty $(where $item:ident)?),*) => {$(
        impl$(<$item: Field>)? Field for $type {
            fn put(&self, out: &mut impl ByteBufMut, layout: Layout) -> Result<(), TooLong> {
                Self::put_nullable(Some(self), out, layout)
            }

            fn get(input: &mut impl ByteBuf, layout: Layout) -> Result<Self, Malformed> {
                Self::get_nullable(input, layout)?.ok_or(Malformed::Null)
            }
        }
    )*};
}

required!(StrBytes, GroupId, TopicName, TransactionalId, Bytes, Vec<T> where T);

fn put_length(
    length: Option<usize>,
    out: &mut impl ByteBufMut,
    layout: Layout,
) -> Result<(), TooLong> {
    let fixed = length.map_or(Ok(-1), i32::try_from).map_err(|_| TooLong)?;
    if layout.is_flexible {
        put_varint(out, length.map_or(0, |length| length + 1));
    } else {
        out.put_i32(fixed);
    }
    Ok(())
}

fn get_length(input: &mut impl ByteBuf, layout: Layout) -> Result<Option<usize>, Malformed> {
    if layout.is_flexible {
        Ok(get_varint(input)?.checked_sub(1))
    } else {
        Ok(input.try_get_i32()?.try_into().ok())
    }
}

pub(crate) fn put_varint(out: &mut impl ByteBufMut, mut value: usize) {
    while value >= 0x80 {
        out.put_u8(value as u8 | 0x80);
        value >>= 7;
    }
    out.put_u8(value as u8);
}

pub(super) fn get_varint(input: &mut impl ByteBuf) -> Result<usize, Malformed> {
    let mut value = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = input.try_get_u8()?;
        value |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Malformed::OutOfRange)
}

/// The tagged fields of a structure that is being written, in order of tag.
#[derive(Default)]
pub(super) struct TaggedFields(Vec<(usize, Vec<u8>)>);

impl TaggedFields {
    pub(super) fn push(
        &mut self,
        tag: usize,
        field: &impl Field,
        layout: Layout,
    ) -> Result<(), TooLong> {
        let mut content = Vec::new();
        field.put(&mut content, layout)?;
        self.0.push((tag, content));
        Ok(())
    }

    pub(super) fn put(self, out: &mut impl ByteBufMut) {
        put_varint(out, self.0.len());
        for (tag, content) in self.0 {
            put_varint(out, tag);
            put_varint(out, content.len());
            out.put_slice(&content);
        }
    }
}
