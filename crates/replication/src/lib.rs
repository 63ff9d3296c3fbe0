//! Leader and follower replicas.
