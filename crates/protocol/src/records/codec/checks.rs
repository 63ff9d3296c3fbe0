//! The checks that a decoder makes only of some bodies.

#[derive(Clone, Copy)]
pub(in crate::records) struct Checks {
    /// Whether to refuse what our decoder can read and Java's cannot. What a log already holds is
    /// read as far as possible.
    pub(in crate::records) java_can_read: bool,
    /// Kafka computed it wrongly in message format 0, where it takes any value.
    pub(in crate::records) lz4_header_checksum: bool,
}

impl Checks {
    pub(in crate::records) const STORED: Self =
        Self { java_can_read: false, lz4_header_checksum: true };
    pub(in crate::records) const PRODUCED: Self = Self { java_can_read: true, ..Self::STORED };
}
