//! The macros that turn a list of fields into a message with `kafka-protocol`'s traits.

/// Declares structures, each with a `with_` method for every field.
///
/// A field is `name: Type [versions, tag N] = default`, where all after the type is optional. A
/// version that lacks a field leaves it out when writing, and reads its default. A tagged field is
/// written unless it has its default, and unknown tags are skipped.
macro_rules! structures {
    ($(
        $(#[$doc:meta])*
        struct $name:ident {$(
            $(#[$field_doc:meta])*
            $field:ident: $type:ty $([$versions:pat $(, tag $tag:literal)?])? $(= $default:expr)?,
        )*}
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: structures!(@default $type $(, $default)?),)* }
            }
        }

        pastey::paste! {
            impl $name {$(
                #[must_use]
                pub fn [<with_ $field>](mut self, value: $type) -> Self {
                    self.$field = value;
                    self
                }
            )*}
        }

        #[allow(unused_mut, reason = "only a structure with tagged fields needs it")]
        impl Field for $name {
            fn put(&self, out: &mut impl ByteBufMut, layout: Layout) -> Result<(), TooLong> {
                let mut tagged = TaggedFields::default();
                $(if structures!(@is_in layout $(, $versions)?) {
                    structures!(
                        @put self.$field, out, layout, tagged,
                        structures!(@default $type $(, $default)?) $($(, $tag)?)?
                    );
                })*
                if layout.is_flexible {
                    tagged.put(out);
                }
                Ok(())
            }

            fn get(input: &mut impl ByteBuf, layout: Layout) -> Result<Self, Malformed> {
                let mut read = Self {$(
                    $field: if structures!(@is_in layout $(, $versions $(, $tag)?)?) {
                        Field::get(input, layout)?
                    } else {
                        structures!(@default $type $(, $default)?)
                    },
                )*};
                let tagged = if layout.is_flexible { get_varint(input)? } else { 0 };
                for _ in 0..tagged {
                    let (tag, size) = (get_varint(input)?, get_varint(input)?);
                    match (tag, layout.version) {
                        $($($(($tag, $versions) => read.$field = Field::get(input, layout)?,)?)?)*
                        _ => drop(input.try_get_bytes(size)?),
                    }
                }
                Ok(read)
            }
        }

        /// A byte before the structure says whether it is there. Null is -1, or in a tagged field 0.
        impl Nullable for $name {
            fn put_nullable(
                value: Option<&Self>,
                out: &mut impl ByteBufMut,
                layout: Layout,
            ) -> Result<(), TooLong> {
                out.put_i8(if value.is_some() { 1 } else { -1 });
                value.map_or(Ok(()), |value| value.put(out, layout))
            }

            fn get_nullable(
                input: &mut impl ByteBuf,
                layout: Layout,
            ) -> Result<Option<Self>, Malformed> {
                (input.try_get_i8()? > 0).then(|| Self::get(input, layout)).transpose()
            }
        }
    )*};
    (@default $type:ty) => { <$type>::default() };
    (@default $type:ty, $default:expr) => { $default };
    // Whether the field has a place of its own in this version. A tagged field never has.
    (@is_in $layout:ident) => { true };
    (@is_in $layout:ident, $versions:pat) => { matches!($layout.version, $versions) };
    (@is_in $layout:ident, $versions:pat, $tag:literal) => { false };
    (@put $value:expr, $out:ident, $layout:ident, $tagged:ident, $default:expr) => {
        $value.put($out, $layout)?
    };
    (@put $value:expr, $out:ident, $layout:ident, $tagged:ident, $default:expr, $tag:literal) => {
        if $value != $default {
            $tagged.push($tag, &$value, $layout)?;
        }
    };
}

/// Makes two structures the request and the response of an API.
macro_rules! api {
    (
        $key:literal: $request:ident -> $response:ident,
        versions $min:literal..=$max:literal, flexible from $flexible:literal
        $(, response header $header:literal)?
    ) => {
        api!(@message $request, $min, $max, $flexible);
        api!(@message $response, $min, $max, $flexible);

        impl Request for $request {
            const KEY: i16 = $key;
            type Response = $response;
        }

        impl HeaderVersion for $request {
            fn header_version(version: i16) -> i16 {
                if version >= $flexible { 2 } else { 1 }
            }
        }

        impl HeaderVersion for $response {
            fn header_version(version: i16) -> i16 {
                i16::from(version >= $flexible)$(.min($header))?
            }
        }
    };
    (@message $name:ident, $min:literal, $max:literal, $flexible:literal) => {
        impl Message for $name {
            const VERSIONS: VersionRange = VersionRange { min: $min, max: $max };
            const DEPRECATED_VERSIONS: Option<VersionRange> = None;
        }

        impl Encodable for $name {
            fn encode<B: ByteBufMut>(&self, out: &mut B, version: i16) -> anyhow::Result<()> {
                Ok(self.put(out, layout::<Self>(version, $flexible)?)?)
            }

            fn compute_size(&self, version: i16) -> anyhow::Result<usize> {
                let mut encoded = Vec::new();
                self.encode(&mut encoded, version)?;
                Ok(encoded.len())
            }
        }

        impl Decodable for $name {
            fn decode<B: ByteBuf>(input: &mut B, version: i16) -> anyhow::Result<Self> {
                Ok(Self::get(input, layout::<Self>(version, $flexible)?)?)
            }
        }
    };
}

/// Makes structures the keys or values of an internal topic, which open with an `i16`: a key's is
/// its type, and a value's is its version.
macro_rules! stored {
    ($($name:ident [$versions:pat] $(, flexible from $flexible:literal)?;)*) => {$(
        impl Stored for $name {
            fn write(&self, version: i16, out: &mut Vec<u8>) -> Result<(), TooLong> {
                assert!(matches!(version, $versions), "no such version: {version}");
                out.extend_from_slice(&version.to_be_bytes());
                self.put(out, Layout { version, is_flexible: false $(|| version >= $flexible)? })
            }

            fn read(mut input: &[u8]) -> Result<Option<Self>, Malformed> {
                let version = bytes::Buf::try_get_i16(&mut input)?;
                let layout = Layout { version, is_flexible: false $(|| version >= $flexible)? };
                matches!(version, $versions).then(|| Self::get(&mut input, layout)).transpose()
            }
        }
    )*};
}

pub(super) use bytes::Bytes;
pub(super) use kafka_protocol::messages::{
    BrokerId, GroupId, ProducerId, TopicName, TransactionalId,
};
pub(super) use kafka_protocol::protocol::buf::{ByteBuf, ByteBufMut};
pub(super) use kafka_protocol::protocol::{
    Decodable, Encodable, HeaderVersion, Message, Request, StrBytes, VersionRange,
};
pub(super) use uuid::Uuid;
pub(super) use {api, stored, structures};

pub(super) use super::field::{
    Field, Flag, Layout, Malformed, Nullable, TaggedFields, TooLong, get_varint,
};

/// The key or the value of a record in an internal topic.
pub trait Stored: Sized {
    fn write(&self, version: i16, out: &mut Vec<u8>) -> Result<(), TooLong>;

    /// Gives `None` for another type of key, or an unknown version of a value.
    fn read(input: &[u8]) -> Result<Option<Self>, Malformed>;
}

pub(super) fn layout<M: Message>(version: i16, first_flexible: i16) -> anyhow::Result<Layout> {
    let is_known = (M::VERSIONS.min..=M::VERSIONS.max).contains(&version);
    anyhow::ensure!(is_known, "version {version} is not among {}", M::VERSIONS);
    Ok(Layout { version, is_flexible: version >= first_flexible })
}

/// The default of most nullable fields, which is not null.
pub(super) fn empty<T: Default>() -> Option<T> {
    Some(T::default())
}
