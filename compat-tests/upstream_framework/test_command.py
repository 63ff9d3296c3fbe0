"""The exit status of scripts/compat, on a suite that needs no broker."""

import sys
from contextlib import contextmanager

import pytest

from upstream import __main__ as command
from upstream import saved
from upstream.suite import Outcome, Result


class Suite:
    name = "fake"
    version = "1"
    jobs = 1
    slice = ("one",)
    outcome = Outcome.PASSED
    starts = True

    def __init__(self, expected):
        self.expected = expected

    def units(self):
        return ["one", "two"]

    @contextmanager
    def running(self, _product):
        if not self.starts:
            raise RuntimeError("no cluster")
        yield lambda unit, _log: [Result(unit, self.outcome)]


@pytest.fixture
def suite(tmp_path, monkeypatch):
    suite = Suite(tmp_path / "expected.toml")
    suite.expected.touch()
    monkeypatch.setattr(saved, "CACHE", tmp_path)
    monkeypatch.setattr(command, "SUITES", {suite.name: suite})
    monkeypatch.setattr(command, "_isolate", lambda: None)
    return suite


@pytest.fixture
def succeeds(suite, monkeypatch):
    def succeeds(*arguments):
        monkeypatch.setattr(sys, "argv", ["compat", suite.name, *arguments])
        with pytest.raises(SystemExit) as ended:
            command.main()
        return not ended.value.code

    return succeeds


def test_a_unit_that_never_ran_fails_the_run(succeeds):
    assert succeeds("--only", "one")
    assert not succeeds("--failed")
    assert succeeds("--resume")


def test_resuming_does_not_take_results_from_before_the_run_that_was_cut_short(suite, succeeds):
    assert succeeds()
    suite.starts = False
    with pytest.raises(RuntimeError):
        succeeds()
    suite.starts, suite.outcome = True, Outcome.FAILED
    assert not succeeds("--resume")


def test_a_skip_fails_a_slice_with_no_saved_control(suite, succeeds):
    suite.outcome = Outcome.SKIPPED
    assert succeeds("--only", "two")
    assert not succeeds("--slice")
