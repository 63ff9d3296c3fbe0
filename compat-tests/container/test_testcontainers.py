"""Testcontainers' Kafka modules, with the image as a substitute, on a real Docker engine."""

import shutil
import sys
from pathlib import Path

import pytest

from harness.cache import cached, install
from harness.java import Jars
from harness.process import run

pytestmark = [pytest.mark.long, pytest.mark.timeout(3600), pytest.mark.klamm_only("our own image")]

MODULES = Path(__file__).parent / "modules"
JARS = Jars(
    "testcontainers",
    (
        "org.testcontainers:kafka:1.21.3",
        "org.apache.kafka:kafka-clients:4.4.0",
        "org.slf4j:slf4j-simple:1.7.36",
    ),
)


def java():
    source = MODULES / "Containers.java"

    def build(directory):
        flags = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none"]
        install("javac", *flags, "-cp", JARS.libs() / "*", "-d", directory, source, cwd=directory)

    classes = cached("testcontainers-java", source.read_text(), build)
    return JARS.command("Containers", classes=[classes])


def go():
    folder = MODULES / "go"

    def build(directory):
        flags = ["-trimpath", "-gcflags=all=-N -l"]
        install("go", "vet", *flags, ".", cwd=folder)
        install("go", "build", *flags, "-o", directory / "main", ".", cwd=folder)

    pins = (folder / "main.go").read_text() + (folder / "go.mod").read_text()
    return [cached("testcontainers-go", pins, build) / "main"]


def python():
    requirements = MODULES / "requirements.txt"

    def build(directory):
        install(sys.executable, "-m", "venv", directory, cwd=directory)
        pip = [directory / "bin" / "pip", "--disable-pip-version-check", "--quiet"]
        install(*pip, "install", "--requirement", requirements, cwd=directory)

    environment = cached("testcontainers-python", sys.version + requirements.read_text(), build)
    return [environment / "bin" / "python", "-I", MODULES / "with_python.py"]


def node():
    folder = MODULES / "node"

    def build(directory):
        for name in ["package.json", "package-lock.json"]:
            shutil.copy(folder / name, directory)
        install("npm", "ci", "--no-audit", "--no-fund", "--ignore-scripts", cwd=directory)

    installed = cached("testcontainers-node", (folder / "package-lock.json").read_text(), build)
    return ["env", f"NODE_PATH={installed / 'node_modules'}", "node", folder / "main.cjs"]


# Python's and Node's modules read the tag as a version of Confluent's.
@pytest.mark.parametrize(
    ("program", "mode", "image", "tag"),
    [
        (java, "apache", "klamm:slim", "slim"),
        (java, "confluent", "klamm:slim", "slim"),
        (java, "zookeeper", "klamm", "latest"),
        (go, "kraft", "klamm:slim", "slim"),
        (python, "kraft", "klamm:slim", "8.0.0"),
        (python, "zookeeper", "klamm", "latest"),
        (node, "kraft", "klamm:slim", "8.0.0"),
        (node, "zookeeper", "klamm", "7.9.0"),
    ],
)
def test_a_group_reads_what_was_produced(engine, program, mode, image, tag):
    engine.docker("tag", image, f"klamm:{tag}")
    # Its reaper and its checks are images that would have to be pulled.
    settings = ["RYUK_DISABLED=true", "CHECKS_DISABLE=true", "HOST_OVERRIDE=127.0.0.1"]
    variables = [f"DOCKER_HOST={engine.host}", *(f"TESTCONTAINERS_{it}" for it in settings)]

    printed = run([*engine.enter, "env", *variables, *program(), f"klamm:{tag}", mode, "hello"])

    assert printed.split() == ["hello"]
