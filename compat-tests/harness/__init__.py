"""Runs Klamm, Kafka and ZooKeeper as local processes, for tests, benchmarks and people.

Everything listens on loopback, downloads are pinned and cached outside the checkout, and no
process outlives the Python process that started it. Start with `harness.cluster.Cluster`.
"""
