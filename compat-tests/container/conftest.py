import os
import tempfile
from pathlib import Path

import pytest

from harness.zookeeper import ZooKeeper
from support.api import unique
from support.compose import Project
from support.engine import Engine
from support.sandbox import Container, Network


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    network = Network(tmp_path_factory.mktemp("network"))
    yield network
    network.kill()


@pytest.fixture(scope="session")
def zookeeper(network, tmp_path_factory):
    """Started without a wait, since the brokers must do the waiting."""
    server = ZooKeeper(tmp_path_factory.mktemp("zookeeper"))
    server.settings["clientPort"] = 2181
    server.wrapper = network.enter
    server.launch()
    yield
    server.close()


@pytest.fixture
def container(network, tmp_path, request, pytestconfig):
    """Configures a container. Each test has a tree of its own at `zookeeper:2181`."""
    if pytestconfig.option.against != "klamm":
        pytest.skip("Kafka's images translate their variables in scripts of their own")
    made, own_tree = [], f"zookeeper:2181/{unique('tree')}"

    def make(variables=None, volumes=None, **more):
        variables = (variables or {}) | more
        if any("zookeeper:2181" in text for text in variables.values()):
            request.getfixturevalue("zookeeper")
        variables = {name: it.replace("zookeeper:2181", own_tree) for name, it in variables.items()}
        made.append(Container(network, tmp_path / f"container-{len(made)}", variables, volumes))
        return made[-1]

    yield make
    for each in made:
        if each.running:
            assert each.stop() == 0, each.output()


@pytest.fixture
def volume(tmp_path):
    """Makes an empty directory to mount."""

    def make(uid=0, name=None):
        path = tmp_path / (name or unique("volume"))
        path.mkdir(parents=True)
        os.chown(path, uid, 0)
        return path

    return make


@pytest.fixture(scope="session")
def engine():
    """A real Docker engine that has the image. Only long tests use it."""
    # pytest's own directories are too deep for the engine's sockets.
    with tempfile.TemporaryDirectory(prefix="klamm-docker-") as directory:
        engine = Engine(Path(directory))
        try:
            engine.build_klamm()
            engine.make_zookeeper("zookeeper:3.9")
            yield engine
        finally:
            engine.close()


@pytest.fixture
def project(engine):
    made = []
    yield lambda file: made.append(Project(engine, file)) or made[-1]
    for each in made:
        print(each("logs", "--tail=60"))
        each("down", "--volumes", "--timeout=0")
