"""The release archive, as far as docs/deployment.md relies on it."""

import pytest

from harness.broker import klamm_binary
from harness.cache import CHECKOUT
from harness.process import run

pytestmark = [pytest.mark.long, pytest.mark.klamm_only("our own archive")]


def test_the_archive_has_the_deployment_files(tmp_path):
    release = ["env", f"KLAMM_BIN={klamm_binary()}", CHECKOUT / "scripts/release", tmp_path]
    run(["tar", "-xf", run(release).strip(), "-C", tmp_path, "--strip-components=1"])

    for name in ["helm", "monitoring", "systemd"]:
        assert run(["diff", "--recursive", CHECKOUT / "docker" / name, tmp_path / name]) == ""
