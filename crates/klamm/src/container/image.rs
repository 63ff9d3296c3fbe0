//! Which vendor's image a container's set-up was written for.

/// The images whose rules differ. A container's variables and files show which one it expects.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Image {
    Bitnami,
    /// Bitnami's with a mounted settings file, which turns its variables off.
    BitnamiWithFile,
    Debezium,
    /// Confluent's, Apache's or wurstmeister's.
    Other,
}

impl Image {
    pub(super) fn is_bitnami(self) -> bool {
        matches!(self, Self::Bitnami | Self::BitnamiWithFile)
    }
}
