//! How other crates name a log directory.

/// A directory's place in `log.dirs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DirId(pub(crate) usize);
