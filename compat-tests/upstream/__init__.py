"""Other projects' test suites, run unmodified on Klamm or on Kafka. See docs/testing.md."""
