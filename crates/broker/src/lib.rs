//! A Kafka broker as a library.
