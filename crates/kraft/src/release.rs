//! The values of Kafka's `metadata.version`.

use std::fmt;

/// Each release that has versions, and the level of its last. Its first follows the last before.
const RELEASES: [(&str, i16); 12] = [
    ("3.3", 7),
    ("3.4", 8),
    ("3.5", 11),
    ("3.6", 14),
    ("3.7", 19),
    ("3.8", 20),
    ("3.9", 21),
    ("4.0", 25),
    ("4.1", 27),
    ("4.2", 29),
    ("4.3", 30),
    ("4.4", 33),
];
/// The level of 3.3-IV0, which is older than any that Kafka 4 accepts.
const FIRST_LEVEL: i16 = 4;

/// One that Kafka 4.4 accepts. As text it is a name such as `3.9-IV0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MetadataVersion(i16);

impl MetadataVersion {
    pub const FEATURE: &str = "metadata.version";
    pub const OLDEST: Self = Self(RELEASES[0].1);
    pub const LATEST: Self = Self(RELEASES[RELEASES.len() - 1].1);

    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        (Self::OLDEST.0..=Self::LATEST.0).map(Self)
    }

    /// A release, such as `3.9` or `3.9.1`, stands for its last version.
    pub fn parse(text: &str) -> Option<Self> {
        let name = Vec::from_iter(text.split('.').take(2)).join(".");
        Self::all().rfind(|version| version.release().0 == name || version.to_string() == name)
    }

    pub fn level(self) -> i16 {
        self.0
    }

    /// The release, and the number of this version within it.
    fn release(self) -> (&'static str, i16) {
        let mut first = FIRST_LEVEL;
        for (release, last) in RELEASES {
            if self.0 <= last {
                return (release, self.0 - first);
            }
            first = last + 1;
        }
        unreachable!("no version is above the latest")
    }
}

impl fmt::Display for MetadataVersion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (release, number) = self.release();
        write!(out, "{release}-IV{number}")
    }
}
