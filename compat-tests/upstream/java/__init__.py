"""Apache Kafka's own tests of its Java clients and of Streams."""
