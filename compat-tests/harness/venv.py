"""Prints the path of the pinned Python environment. Runs on the system's Python."""

import sys
from pathlib import Path

from harness.cache import cached, install

REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def _create(directory: Path) -> None:
    install(sys.executable, "-m", "venv", directory, cwd=directory)
    pip = [directory / "bin" / "pip", "--disable-pip-version-check", "--quiet"]
    install(*map(str, pip), "install", "--requirement", REQUIREMENTS, cwd=directory)


if __name__ == "__main__":
    print(cached("python", sys.version + REQUIREMENTS.read_text(), _create))
