"""Client libraries that Kafka 3.9 serves and Kafka 4 may not, each behind a small program.

    DRIVER produce ADDRESS TOPIC CODEC               sends each line of its input as key and value
    DRIVER consume ADDRESS TOPIC GROUP COUNT CODEC   prints the key and value of so many records,
                                                     commits, and leaves the group

Each library runs on its defaults, as far as the codec and a group allow.
"""

import os
import shutil
import sys
from pathlib import Path

from harness.cache import cached, install
from harness.java import Jars
from harness.process import run

SOURCES = Path(__file__).resolve().parent.parent / "old_clients"

_BEFORE_ZSTD = ["none", "gzip", "snappy", "lz4"]
# Each client's codecs.
CLIENTS = {
    "sarama 1.26.1": [*_BEFORE_ZSTD, "zstd"],
    "sarama 1.38.1": [*_BEFORE_ZSTD, "zstd"],
    "kafka_python 2.0.2": [*_BEFORE_ZSTD, "zstd"],
    "aiokafka 0.12.0": [*_BEFORE_ZSTD, "zstd"],
    "pykafka 2.8.0": _BEFORE_ZSTD,
    "kafka-node 5.0.0": ["none", "gzip", "snappy"],
    "java 0.10.2.2": _BEFORE_ZSTD,
    "java 0.11.0.3": _BEFORE_ZSTD,
}


def _sarama(version):
    folder = SOURCES / "sarama"

    def build(directory):
        flags = [f"-modfile={version}.mod", "-trimpath", "-gcflags=all=-N -l"]
        install("go", "vet", *flags, ".", cwd=folder)
        install("go", "build", *flags, "-o", directory / "driver", ".", cwd=folder)

    pins = (folder / "main.go").read_text() + (folder / f"{version}.mod").read_text()
    return [cached("sarama", pins, build) / "driver"]


def _python(library):
    requirements = SOURCES / "requirements.txt"

    def build(directory):
        install(sys.executable, "-m", "venv", directory, cwd=directory)
        pip = [directory / "bin" / "pip", "--disable-pip-version-check", "--quiet"]
        install(*pip, "install", "--requirement", requirements, cwd=directory)

    environment = cached("old-python", sys.version + requirements.read_text(), build)
    return [environment / "bin" / "python", "-I", SOURCES / f"{library}_driver.py"]


def _kafka_node():
    folder = SOURCES / "kafka_node"

    def build(directory):
        for name in ["package.json", "package-lock.json"]:
            shutil.copy(folder / name, directory)
        # Its snappy is compiled, against the headers beside this Node.js.
        prefix = Path(os.path.realpath(shutil.which("node"))).parents[1]
        settings = [f"npm_config_nodedir={prefix}", "npm_config_build_from_source=true"]
        install("env", *settings, "npm", "ci", "--no-audit", "--no-fund", cwd=directory)

    pins = (folder / "package-lock.json").read_text() + run(["node", "--version"])
    modules = cached("kafka-node", pins, build) / "node_modules"
    return ["env", f"NODE_PATH={modules}", "node", folder / "driver.cjs"]


def _java(version):
    artifacts = (f"org.apache.kafka:kafka-clients:{version}", "org.slf4j:slf4j-simple:1.7.25")
    jars = Jars(f"kafka-clients-{version}", artifacts)
    return jars.command("OldDriver", classes=[jars.compiled(SOURCES / "OldDriver.java")])


def drive(client, *arguments, lines=()):
    """Runs a client's driver to its end, and returns the lines that it printed."""
    match client.split():
        case ["sarama", version]:
            program = _sarama(version)
        case ["java", version]:
            program = _java(version)
        case ["kafka-node", _]:
            program = _kafka_node()
        case [library, _]:
            program = _python(library)
    return run([*program, *map(str, arguments)], stdin="\n".join(lines)).splitlines()
