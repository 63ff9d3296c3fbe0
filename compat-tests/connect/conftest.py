import pytest


@pytest.fixture
def cluster(new_cluster):
    cluster = new_cluster(settings={"group.initial.rebalance.delay.ms": 0})
    cluster.start()
    return cluster


@pytest.fixture
def owned():
    """Has a process killed when the test ends, and shows the end of its log if the test failed."""
    servers = []

    def own(server):
        servers.append(server)
        return server

    yield own
    for server in servers:
        server.close()
        print(server.log, server.output()[-6000:], sep="\n")
