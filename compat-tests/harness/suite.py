"""scripts/test: the Rust tests, the compatibility tests, and a slice of each upstream suite."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import manual_coverage
from harness.cache import CHECKOUT
from harness.packages import require
from harness.process import Command, tethered
from harness.zookeeper import ZOOKEEPER_3_4, ZooKeeper

_USAGE = """scripts/test [--against kafka]
       scripts/test rust [CARGO TEST ARGUMENTS]
       scripts/test compat [--against kafka] [--bootstrap HOST:PORT] [PYTEST ARGUMENTS]
       scripts/test manual [PYTEST ARGUMENTS]
       scripts/test upstream [--against kafka]"""

# Each program or file that a part needs, and the Debian packages that provide it.
_EVERY_PART_NEEDS = {
    "cc": "build-essential",
    "java": "default-jdk-headless",
    "mvn": "maven",
    "pkg-config": "pkg-config",
    "setpriv": "util-linux",
    "/usr/include/openssl": "libssl-dev",
}
_COMPAT_NEEDS = {
    "Burrow": "burrow",
    "chromium-headless-shell": "chromium-headless-shell fonts-inter",
    "curl": "curl",
    "go": "golang",
    "ip": "iproute2",
    "kadmin.local": "krb5-admin-server",
    "kcat": "kcat",
    "kinit": "krb5-user",
    "krb5kdc": "krb5-kdc",
    "mkfs.ext4": "e2fsprogs",
    "mount": "mount",
    "node": "nodejs",
    "npm": "npm",
    "openssl": "openssl",
    "promtool": "prometheus",
    "strace": "strace",
    "systemd-analyze": "systemd",
    "useradd": "passwd",
    "/usr/share/doc/libsasl2-modules-gssapi-mit": "libsasl2-modules-gssapi-mit",
    "/usr/share/java/zookeeper.jar": "libzookeeper-java",
}
_UPSTREAM_NEEDS = {
    "curl-config": "libcurl4-openssl-dev",
    "g++": "build-essential",
    "go": "golang",
    "ip": "iproute2",
    "/usr/include/openssl/ssl.h": "libssl-dev",
    "/usr/include/rapidjson": "rapidjson-dev",
    "/usr/include/zlib.h": "zlib1g-dev",
    "/usr/include/zstd.h": "libzstd-dev",
}

# Tests that need ZooKeeper are marked `ignore`, so that `cargo test` works without Java.
_EVERY_RUST_TEST = ["--workspace", "--locked", "--", "--include-ignored"]

# The tests mostly wait for timeouts and rebalances, so more workers than cores pays.
_WORKERS = 4


def _call(command: Command, **environment: str) -> int:
    return subprocess.call(tethered(command), cwd=CHECKOUT, env=os.environ | environment)


def _run(command: Command, **environment: str) -> None:
    status = _call(command, **environment)
    if status != 0:
        sys.exit(status)


def _rust(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory(prefix="klamm-zookeeper-") as directory:
        servers = {
            "KLAMM_TEST_ZOOKEEPER": ZooKeeper(Path(directory, "current")),
            "KLAMM_TEST_OLD_ZOOKEEPER": ZooKeeper(Path(directory, "old"), jars=ZOOKEEPER_3_4),
        }
        try:
            for server in servers.values():
                server.start()
            command = ["cargo", "test", *(arguments or _EVERY_RUST_TEST)]
            _run(command, **{name: server.address for name, server in servers.items()})
        finally:
            for server in servers.values():
                server.close()


def _build(against: str) -> None:
    if against == "klamm" and "KLAMM_BIN" not in os.environ:
        _run(["cargo", "build", "--locked", "--bin", "klamm"])


def _pytest(against: str, arguments: list[str]) -> Command:
    workers = [f"--numprocesses={_WORKERS}", "--dist=worksteal"]
    return [sys.executable, "-m", "pytest", f"--against={against}", *workers, *arguments]


def _compat(against: str, arguments: list[str]) -> None:
    require(_COMPAT_NEEDS)
    _build(against)
    _run(_pytest(against, arguments))


def _manual(arguments: list[str]) -> None:
    require(_COMPAT_NEEDS)
    _build("klamm")
    blocks, exemptions = manual_coverage.shell_blocks(), manual_coverage.listed_exemptions()
    with tempfile.TemporaryDirectory(prefix="klamm-manual-") as directory:
        tests = _pytest("klamm", ["-m", "manual", *arguments])
        status = _call(tests, **{manual_coverage.RECORD_VARIABLE: directory})
        record = manual_coverage.Record.read(Path(directory))
    problems = manual_coverage.not_run(blocks, exemptions, record)
    problems += manual_coverage.stale(blocks, exemptions, record)
    for problem in problems:
        print(problem)
    ran = sum(map(record.has_run, blocks))
    print(f"Tests ran {ran} of the manual's {len(blocks)} blocks. {len(exemptions)} are exempt.")
    if status != 0 or problems:
        sys.exit(status or 1)


def _upstream(against: str) -> None:
    require(_UPSTREAM_NEEDS)
    _build(against)
    _run([sys.executable, "-m", "upstream.slices", f"--against={against}"])


def main() -> None:
    parser = argparse.ArgumentParser(usage=_USAGE, allow_abbrev=False)
    parser.add_argument(
        "--against",
        choices=["klamm", "kafka"],
        default="klamm",
        help="run the compatibility tests on real Kafka, which proves the tests themselves",
    )
    options, rest = parser.parse_known_args()
    require(_EVERY_PART_NEEDS)
    match rest:
        case ["rust", *arguments]:
            _rust(arguments)
        case ["compat", *arguments]:
            _compat(options.against, arguments)
        case ["manual", *arguments]:
            if options.against != "klamm":
                parser.error("the manual's commands run only on Klamm")
            _manual(arguments)
        case ["upstream"]:
            _upstream(options.against)
        case []:
            require(_COMPAT_NEEDS | _UPSTREAM_NEEDS)
            if options.against == "klamm":
                _rust([])
            _compat(options.against, [])
            _upstream(options.against)
        case _:
            parser.error("name the part, rust, compat, manual or upstream, before its arguments")


if __name__ == "__main__":
    main()
