"""A stand-in for Kafka's download, for suites that call its scripts."""

import shlex
from pathlib import Path

from harness.cache import cached
from harness.java import KAFKA_4, Jvm, tool_command


def kafka_home() -> Path:
    """A directory with `libs/` and the scripts in `bin/`."""
    scripts = {
        name: shlex.join(map(str, tool_command(name))) for name in ("kafka-acls", "kafka-topics")
    }
    jars = shlex.quote(str(KAFKA_4.libs() / "*"))
    scripts["kafka-run-class"] = f'java {shlex.join(Jvm.TEST.value)} -cp "$CLASSPATH":{jars}'
    scripts["kafka-storage"] = "true"  # The harness formats its own brokers.

    def lay_out(home: Path) -> None:
        (home / "libs").symlink_to(KAFKA_4.libs())
        (home / "bin").mkdir()
        for name, command in scripts.items():
            script = home / "bin" / f"{name}.sh"
            script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            script.chmod(0o755)

    return cached("kafka-home", repr(scripts), lay_out)
