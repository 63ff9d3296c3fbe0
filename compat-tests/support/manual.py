"""Takes commands from the manual and runs them, and records both for `scripts/test manual`."""

import os
import re
import subprocess

from harness.broker import klamm_binary
from harness.cache import CHECKOUT
from harness.manual_coverage import record_run, record_taken
from harness.markdown import Page
from harness.process import clean_environment, run, tethered
from harness.wait import PATIENCE


def read_page(page):
    """`page` is relative to docs/."""
    return Page.read(os.path.normpath(f"docs/{page}"))


def take(block):
    """The text of a block that the test is going to run."""
    record_taken(block)
    return block.text


def section(page, heading):
    """The blocks between a heading, which may be a pattern, and the next heading."""
    parsed = read_page(page)
    titles = [it for it in parsed.headings if it == heading or re.fullmatch(heading, it)]
    assert titles, f"{page} has no heading {heading}"
    return [block for block in parsed.blocks if block.heading == titles[0]]


def examples(page, heading, language):
    """The text of each block of a section that is in this language."""
    return [take(block) for block in section(page, heading) if block.language == language]


def path_with_tools(directory):
    """A `PATH` on which the names of Kafka's tools, linked in `directory`, run Klamm's."""
    if not directory.exists():
        run([CHECKOUT / "scripts/link-tools", klamm_binary(), directory])
    return f"{directory}:{os.environ['PATH']}"


def _shell(script, directory, variables, klamm='"$KLAMM"'):
    given = {"KLAMM": klamm_binary(), "no_proxy": "*"} | variables
    return [
        *["env", "-C", directory, *(f"{name}={text}" for name, text in given.items())],
        *["bash", "-euo", "pipefail", "-c", f'klamm() {{ {klamm} "$@"; }}\n{script}'],
    ]


def attempt(script, directory, variables, stdin="", stderr=subprocess.PIPE, wrapper=()):
    """Runs commands as a reader would, with the `klamm` under test, until one of them fails."""
    done = subprocess.run(
        tethered([*wrapper, *_shell(script, directory, variables)]),
        input=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        env=clean_environment(),
        timeout=PATIENCE,
    )
    record_run(script)
    print(script, done.stdout, done.stderr or "")
    return done


def follow(script, directory, variables):
    """Runs commands that must succeed, and returns their output."""
    done = attempt(script, directory, variables)
    assert done.returncode == 0, done
    return done.stdout


def serve(process, script, directory, variables):
    """Starts a script whose `klamm` replaces the shell, so that it gets the process's signals."""
    process.spawn(_shell(script, directory, variables, klamm='exec "$KLAMM"'))
    record_run(script)
