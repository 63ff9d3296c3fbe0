"""Klamm and Kafka measured in one run. docs/performance.md describes the method."""
