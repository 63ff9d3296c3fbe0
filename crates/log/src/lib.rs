//! Partitions on disk, in Kafka's files.
