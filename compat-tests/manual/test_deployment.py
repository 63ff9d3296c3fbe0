"""The commands of docs/deployment.md that need neither systemd nor Kubernetes."""

import filecmp

import pytest

from harness.broker import klamm_binary
from harness.cache import CHECKOUT
from harness.process import run
from support.manual import attempt
from support.runbooks import Runbook

pytestmark = [pytest.mark.long, pytest.mark.manual, pytest.mark.klamm_only("our own manual")]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """The unpacked release archive."""
    directory = tmp_path_factory.mktemp("archive")
    release = ["env", f"KLAMM_BIN={klamm_binary()}", CHECKOUT / "scripts/release", directory]
    run(["tar", "-xf", run(release).strip(), "-C", directory, "--strip-components=1"])
    return directory


def test_the_user_and_the_files_of_the_unit_are_installed(archive, tmp_path):
    etc, programs, logs = tmp_path / "etc", tmp_path / "bin", tmp_path / "log"
    for directory in [etc / "systemd/system", programs, logs]:
        directory.mkdir(parents=True)
    (etc / "passwd").write_text("root:x:0:0::/root:/bin/bash\n")
    (etc / "group").write_text("root:x:0:\n")
    (etc / "login.defs").write_text("USERGROUPS_ENAB yes\n")
    # In a mount namespace, these hide all that the commands would change on this machine.
    mounts = {"/usr/local/bin": programs, "/var/log": logs, "/etc": etc}
    binds = "".join(f"mount --bind '{source}' {at}\n" for at, source in mounts.items())
    machine = ["unshare", "--mount", "sh", "-ec", f'{binds}exec "$@"', "sh"]

    done = attempt(Runbook("systemd", "deployment.md").script(1), archive, {}, wrapper=machine)

    assert done.returncode == 0, done
    name, _, _, group, *_ = (etc / "passwd").read_text().splitlines()[-1].split(":")
    settings = (etc / "klamm/server.properties").stat()
    assert (name, settings.st_gid, settings.st_mode & 0o777) == ("klamm", int(group), 0o640)
    assert filecmp.cmp(programs / "klamm", klamm_binary(), shallow=False)
    unit = (etc / "systemd/system/klamm.service").read_text()
    assert "ExecStart=/usr/local/bin/klamm serve /etc/klamm/server.properties\n" in unit


def test_the_tests_of_the_rules_pass_in_the_archive(archive):
    assert "SUCCESS" in Runbook("Alert rules", "deployment.md", archive).follow(0)
