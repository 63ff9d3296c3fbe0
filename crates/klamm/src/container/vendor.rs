//! The vendors whose images have rules of their own.

use std::fmt;

/// Names the vendor, in place of an inference.
pub(super) const VARIABLE: &str = "KLAMM_VENDOR";

/// Of two with equally strong signs, the first is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Vendor {
    Bitnami,
    Debezium,
    Wurstmeister,
    /// Apache's image has the same rules.
    Confluent,
}

impl Vendor {
    pub(super) const ALL: [Self; 4] =
        [Self::Bitnami, Self::Debezium, Self::Wurstmeister, Self::Confluent];

    /// The value of [`VARIABLE`] that chooses it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Bitnami => "bitnami",
            Self::Debezium => "debezium",
            Self::Wurstmeister => "wurstmeister",
            Self::Confluent => "confluent",
        }
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Bitnami => "Bitnami's image",
            Self::Debezium => "Debezium's image",
            Self::Wurstmeister => "wurstmeister's image",
            Self::Confluent => "Confluent's or Apache's image",
        })
    }
}
