//! A user of the operating system, as whom the broker and the images' commands run.

#[derive(Clone, Copy)]
pub(super) struct User {
    pub(super) uid: u32,
    pub(super) gid: u32,
}

impl User {
    /// For data that root owns. Confluent's and Apache's images use these ids too.
    pub(super) const DEFAULT: Self = Self { uid: 1000, gid: 1000 };
}
