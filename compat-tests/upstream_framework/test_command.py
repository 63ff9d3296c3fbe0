"""The exit status of scripts/compat, on a suite that needs no broker."""

import sys
from contextlib import contextmanager

import pytest

from harness.cluster import Product
from upstream import __main__ as command
from upstream import saved, table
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
    def succeeds(*arguments, name=suite.name):
        monkeypatch.setattr(sys, "argv", ["compat", name, *arguments])
        with pytest.raises(SystemExit) as ended:
            command.main()
        return not ended.value.code

    return succeeds


@pytest.fixture
def page(succeeds, tmp_path, monkeypatch):
    """Where the table goes. `all` runs its suites in this process, which knows the fake one."""
    page = tmp_path / "compatibility.md"
    page.write_text("Before\n\n| Suite | Old |\n|---|---|\n| gone | 1 |\n\nAfter\n")
    monkeypatch.setattr(table, "PAGE", page)
    monkeypatch.setattr(
        command.subprocess, "call", lambda argv: not succeeds(*argv[4:], name=argv[3])
    )
    return page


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


def test_all_writes_both_products_results_in_place_of_the_old_table(suite, succeeds, page):
    assert succeeds(name="all")
    before, rows, after = page.read_text().split("\n\n")
    assert (before, after) == ("Before", "After\n")
    assert rows.splitlines()[2:] == ["| `fake` | 1 | 2 | 0 | 2 | 0 | 0 | 0 | 100.0% |"]

    suite.outcome = Outcome.FAILED
    assert not succeeds("--only", "two")
    assert not succeeds("--resume", name="all")
    assert "| `fake` | 1 | 2 | 0 | 1 | 1 | 0 | 0 | 50.0% |" in page.read_text()


def test_the_table_gives_no_count_of_a_run_that_is_not_whole(suite, succeeds, page):
    assert succeeds("--against", "kafka", "--only", "one")
    assert succeeds("--against", "klamm", name="all")
    assert "| `fake` | 1 | Not run | | 2 | 0 | 0 | 0 | |" in page.read_text()


def test_the_table_keeps_the_counts_of_runs_on_another_machine(
    suite, succeeds, page, monkeypatch, tmp_path
):
    assert succeeds(name="all")
    whole = page.read_text()
    monkeypatch.setattr(saved, "CACHE", tmp_path / "another-machine")

    table.write([suite])
    assert page.read_text() == whole

    suite.outcome = Outcome.FAILED
    assert not succeeds("--against", "klamm", name="all")
    assert "| `fake` | 1 | 2 | 0 | 0 | 2 | 0 | 0 | |" in page.read_text()


def test_a_failure_that_kafka_has_at_times_is_no_excuse_beside_a_control_that_passed(
    suite, succeeds
):
    suite.expected.write_text('[[failing_on_kafka]]\ncause = "a race"\ntests = ["two"]')
    suite.outcome = Outcome.FAILED
    assert succeeds("--only", "two")

    saved.Saved(suite, Product.KAFKA_4).save("two", [Result("two", Outcome.PASSED)])

    assert not succeeds("--only", "two")


def test_resuming_all_takes_no_older_results_of_a_run_that_it_never_reached(suite, succeeds, page):
    assert succeeds(name="all")
    suite.starts = False
    with pytest.raises(RuntimeError):
        succeeds(name="all")
    assert not succeeds("--failed")


def test_a_test_that_kafka_passes_may_not_go_unreported(suite, succeeds):
    control = saved.Saved(suite, Product.KAFKA_4)
    control.save("two", [Result("two", Outcome.PASSED), Result("two/inner", Outcome.PASSED)])

    assert not succeeds()


def test_results_in_a_folder_of_their_own_outlast_the_cache(suite, succeeds, monkeypatch, tmp_path):
    monkeypatch.setenv("KLAMM_COMPAT_RESULTS", str(tmp_path / "kept"))
    assert succeeds()

    monkeypatch.setattr(saved, "CACHE", tmp_path / "another-machine")
    suite.starts = False

    assert succeeds("--resume")
