from cluster.conftest import new_site, zookeeper  # noqa: F401
