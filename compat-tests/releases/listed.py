"""The releases that the manual lists, oldest first, and their programs."""

import os
import re
import shutil
from pathlib import Path

from harness.cache import CHECKOUT, cached, install

_ROW = re.compile(r"^\| [\d.]+ \| `([0-9a-f]{7})` \|", re.MULTILINE)
RELEASES = _ROW.findall((CHECKOUT / "docs" / "testing.md").read_text())


def latest_binary():
    """`KLAMM_RELEASE_BIN`, or else a debug build of the latest release's commit."""

    def build(directory):
        source = directory / "source"
        install("git", "clone", "--quiet", "--no-checkout", CHECKOUT, source, cwd=directory)
        install("git", "checkout", "--quiet", RELEASES[-1], cwd=source)
        install("cargo", "build", "--locked", "--bin=klamm", "--target-dir=target", cwd=source)
        shutil.move(source / "target" / "debug" / "klamm", directory)
        shutil.rmtree(source)

    given = os.environ.get("KLAMM_RELEASE_BIN")
    return Path(given).absolute() if given else cached("release", RELEASES[-1], build) / "klamm"
