//! The znode store and the cluster image mirrored from it.
