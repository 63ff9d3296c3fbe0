"""Each way to install the binary gives one that serves away from the checkout."""

import os

import pytest

from harness.cache import CHECKOUT, install
from harness.process import run

pytestmark = [pytest.mark.long, pytest.mark.timeout(3600), pytest.mark.klamm_only("our own build")]


def check_serves(binary, new_cluster, monkeypatch):
    monkeypatch.setenv("KLAMM_BIN", str(binary))
    monkeypatch.chdir(binary.parent)
    cluster = new_cluster()
    cluster.start()
    kcat = ["kcat", "-q", "-b", cluster.bootstrap, "-t", "events"]
    run([*kcat, "-P"], "hello")
    assert run([*kcat, "-C", "-e"]) == "hello\n"
    return cluster


@pytest.mark.parametrize(
    "source",
    [["--path", CHECKOUT / "crates/klamm"], ["--git", CHECKOUT.as_uri(), "klamm"]],
    ids=["path", "git"],
)
def test_cargo_installs_it(source, tmp_path, new_cluster, monkeypatch):
    # Optimising would take ten times as long, and change nothing about what is installed.
    install("cargo", "install", "--locked", "--debug", "--root", tmp_path, *source, cwd=tmp_path)

    check_serves(tmp_path / "bin/klamm", new_cluster, monkeypatch)


def test_the_release_archive_holds_the_broker_and_its_tools(tmp_path, new_cluster, monkeypatch):
    install(CHECKOUT / "scripts/release", tmp_path, cwd=tmp_path)
    (archive,) = tmp_path.glob("*.tar.gz")
    install("sha256sum", "--check", f"{archive.name}.sha256", cwd=tmp_path)
    run(["tar", "-xf", archive, "-C", tmp_path])
    (programs,) = tmp_path.glob(f"klamm-*-{os.uname().machine}-linux/bin")

    cluster = check_serves(programs / "klamm", new_cluster, monkeypatch)

    listed = run([programs / "kafka-topics.sh", "--bootstrap-server", cluster.bootstrap, "--list"])
    assert listed.split() == ["events"]
