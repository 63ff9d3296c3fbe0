//! The sizes that reading and writing a frame agree on.

/// The length of the size that opens every frame.
pub const SIZE_PREFIX: usize = 4;

/// The most fields in one message: enough for a reply to a fetch of 40,000 partitions.
pub(super) const MAX_FIELDS: usize = 500_000;

/// The most fields in a reply to the tools or the console: over a million partitions' metadata.
pub(super) const MAX_LISTING_FIELDS: usize = 20_000_000;

/// The most strings that are not UTF-8 in a message of `kafka-protocol`'s. Each costs another pass.
pub(super) const MAX_REPLACED: usize = 8;
