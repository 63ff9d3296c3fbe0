"""How `scripts/test manual` decides that a block has run."""

import pytest

from harness import manual_coverage
from harness.manual_coverage import Exemption, Record, not_run, stale
from harness.markdown import Page

TEXT = "klamm topics --bootstrap-server localhost:9092 --list\nklamm repair /etc/a.properties\n"
BLOCKS = Page.parse("page.md", f"# Title\n\n```sh\n{TEXT}```\n").blocks
TAKEN = {"page.md:3"}
NOTHING = Record(set(), set())


@pytest.mark.parametrize(
    ("taken", "script", "has_run"),
    [
        (TAKEN, f"before\n{TEXT}after", True),
        (TAKEN, TEXT.replace("localhost:9092", "127.0.0.1:20001").replace("/etc", "/a/b"), True),
        (TAKEN, f"(exec {TEXT}) &", True),
        (TAKEN, TEXT.replace("--list", "--describe"), False),
        (TAKEN, f"{TEXT.strip()} --execute", False),
        (TAKEN, TEXT.splitlines()[0], False),
        (set(), TEXT, False),
    ],
)
def test_a_block_must_be_taken_and_run_whole(taken, script, has_run):
    problems = not_run(BLOCKS, [], Record(taken, {script}))

    assert [problem.split(": ")[0] for problem in problems] == ([] if has_run else ["page.md:3"])


def test_an_exemption_is_stale_once_its_block_runs_or_its_block_or_test_is_gone():
    exempt = [Exemption("page.md", "klamm topics", "a reason")]
    assert not_run(BLOCKS, exempt, NOTHING) == stale(BLOCKS, exempt, NOTHING) == []

    assert "is not needed" in stale(BLOCKS, exempt, Record(TAKEN, {TEXT}))[0]
    assert "matches 0 blocks" in stale([], exempt, NOTHING)[0]
    exempt[0].tests = ["test_gone.py"]
    assert "does not exist" in stale(BLOCKS, exempt, NOTHING)[0]


def test_each_listed_exemption_names_a_block_and_tests_that_exist():
    assert stale(manual_coverage.shell_blocks(), manual_coverage.listed_exemptions(), NOTHING) == []
