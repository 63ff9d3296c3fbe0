//! Who a node is in its cluster, and where its data is.

use std::path::PathBuf;

use super::voters::Voters;

pub(in crate::container) struct Member {
    pub(in crate::container) voters: Voters,
    pub(in crate::container) node_id: Option<u32>,
    pub(in crate::container) cluster_id: Option<String>,
    pub(in crate::container) log_dirs: Vec<PathBuf>,
    /// The directory that has ZooKeeper's.
    pub(in crate::container) data_dir: PathBuf,
    /// No broker has used the log directories yet.
    pub(in crate::container) is_new: bool,
}
