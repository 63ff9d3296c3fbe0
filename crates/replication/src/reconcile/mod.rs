//! Makes the replicas match the cluster image.

pub(crate) mod reconciler;
mod report;
mod storage;
