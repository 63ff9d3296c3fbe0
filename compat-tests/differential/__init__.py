"""Sends one script of requests to Klamm and to Kafka, and compares the replies."""
