"""Fetches Kafka's test jars, and compiles our runner and adapter against them."""

import re
import shutil
import zipfile
from pathlib import Path

from harness.cache import cached, install
from harness.java import Jars

VERSION = "4.3.1"
# The file is beside the runner.
LOGGING = "-Dlog4j2.configurationFile=classpath:log4j2.properties"
_HERE = Path(__file__).parent
_TEST_ANNOTATION = re.compile(rb"/(Test|ParameterizedTest|ClusterTests?|ClusterTemplate);")

_TESTS = (
    "kafka-clients-integration-tests",
    "kafka-streams-integration-tests",
    "kafka-clients",
    "kafka-streams",
    "kafka-server-common",
    "kafka_2.13",
)
_LIBRARIES = (
    "kafka_2.13",
    "kafka-tools",
    "kafka-streams",
    "kafka-streams-scala_2.13",
    "kafka-streams-test-utils",
    "kafka-test-common-runtime",
    "kafka-test-common-internal-api",
    "kafka-test-common-util",
)
JARS = Jars(
    f"kafka-tests-{VERSION}",
    (
        *(f"org.apache.kafka:{name}:{VERSION}:test" for name in _TESTS),
        *(f"org.apache.kafka:{name}:{VERSION}" for name in _LIBRARIES),
        "org.junit.platform:junit-platform-launcher:1.13.1",
        "org.junit.jupiter:junit-jupiter:5.13.1",
        "org.mockito:mockito-junit-jupiter:5.20.0",
        "org.hamcrest:hamcrest:3.0",
        "org.apache.logging.log4j:log4j-slf4j-impl:2.25.4",
    ),
)


def test_classes(artifact: str, mentioning: bytes) -> dict[str, str]:
    """The full names of those that match this regex, by their short names."""
    with zipfile.ZipFile(JARS.libs() / f"{artifact}-{VERSION}-test.jar") as jar:
        classes = {name: jar.read(name) for name in sorted(jar.namelist()) if "$" not in name}
    return {
        Path(name).stem: name.removesuffix(".class").replace("/", ".")
        for name, code in classes.items()
        if _TEST_ANNOTATION.search(code) and re.search(mentioning, code)
    }


def runner() -> Path:
    return _compiled("runner")


def adapter() -> Path:
    return _compiled("adapter")


def _compiled(folder: str) -> Path:
    files = sorted(path for path in (_HERE / folder).rglob("*") if path.is_file())

    def build(directory: Path) -> None:
        shutil.copytree(_HERE / folder, directory, dirs_exist_ok=True)
        sources = [path for path in files if path.suffix == ".java"]
        # Not `path`: some manifests name jars that do not exist.
        flags = ["-Xlint:all,-path", "-Werror", "-proc:none", "-cp", f"{JARS.libs()}/*"]
        install("javac", "-J-XX:TieredStopAtLevel=1", *flags, "-d", ".", *sources, cwd=directory)

    pins = "".join([*JARS.artifacts, *(path.read_text() for path in files)])
    return cached(f"java-{folder}", pins, build)
