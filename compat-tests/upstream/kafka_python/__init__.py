"""kafka-python's integration tests."""
