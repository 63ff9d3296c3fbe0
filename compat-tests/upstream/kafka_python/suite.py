"""Runs each file of kafka-python's integration tests with pytest. They start their own brokers."""

import functools
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from harness.cache import cached, install
from harness.cluster import Product
from upstream.distribution import kafka_home
from upstream.kafka_python import junit
from upstream.program import execute
from upstream.suite import Result, Run

_VERSION = metadata.version("kafka-python")
_HERE = Path(__file__).parent


def _fetch(directory: Path) -> None:
    options = ["--quiet", "--disable-pip-version-check", "--no-deps", "--no-binary=kafka-python"]
    pip = [sys.executable, "-m", "pip", "download", *options]
    install(*pip, f"kafka-python=={_VERSION}", cwd=directory)
    with tarfile.open(next(directory.glob("*.tar.gz"))) as archive:
        archive.extractall(directory, filter="data")
    # Only the tests: the library is the one that the harness pins.
    tests = Path(shutil.move(directory / f"kafka_python-{_VERSION}" / "test", directory))
    # The source distribution lacks these two.
    (tests / "__init__.py").touch()
    (tests / "service.py").write_text("from upstream.kafka_python.service import *\n")


@functools.cache
def _fetched() -> Path:
    return cached("kafka-python-tests", _VERSION, _fetch)


class KafkaPython:
    name = "kafka-python"
    version = _VERSION
    jobs = 3
    slice = ("admin", "producer")
    expected = _HERE / "expected.toml"

    def units(self) -> list[str]:
        kafka_home()
        files = (_fetched() / "test" / "integration").glob("test_*_integration.py")
        return sorted(path.name.split("_")[1] for path in files)

    @contextmanager
    def running(self, product: Product) -> Iterator[Run]:
        environment = {
            # One test compares this with the version that the client infers from the broker's APIs.
            "KAFKA_VERSION": "4.3.1",
            "KAFKA_ROOT": str(kafka_home()),
            "PROJECT_ROOT": str(_HERE),  # Where the fixtures look for `servers/`.
            "KLAMM_COMPAT_PRODUCT": product.value,
        }

        def run(unit: str, log: Path) -> list[Result]:
            with tempfile.NamedTemporaryFile() as report:
                options = ["--timeout=300", "-p", "no:cacheprovider", f"--junitxml={report.name}"]
                file = f"test/integration/test_{unit}_integration.py"
                pytest = [sys.executable, "-m", "pytest", *options, file]
                status = execute(pytest, log, 1800, _fetched(), environment)
                return junit.results(unit, Path(report.name).read_text(), status)

        yield run
