"""How scripts/compat judges results. No broker is involved."""

import pytest

from harness.cluster import Product
from upstream import expected
from upstream.registry import SUITES
from upstream.report import judge
from upstream.suite import Outcome, Result

LISTS = """
[[excluded]]
reason = "broker internals"
tests = ["Share*", "test[share]"]

[[uncounted]]
cause = "a mock"
tests = ["*Mock"]

[[failing]]
cause = "we are wrong"
tests = ["Ours"]

[[failing_on_kafka]]
cause = "the test is wrong"
tests = ["Theirs"]
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "expected.toml").write_text(text)
        return expected.load(tmp_path / "expected.toml")

    return load


@pytest.mark.parametrize(
    ("product", "name", "outcome", "counted_as", "fails_the_run"),
    [
        ("klamm", "Any", "passed", "passed", False),
        ("klamm", "Any", "failed", "failed", True),
        ("klamm", "Any", "skipped", "skipped", False),
        ("klamm", "PassesOnKafka", "skipped", "failed", True),
        ("klamm", "ShareAck", "failed", "excluded", False),
        ("klamm", "ShareAck", "skipped", "excluded", False),
        ("klamm", "ShareAck", "passed", "passed", True),
        ("klamm", "test[share]", "failed", "excluded", False),
        ("klamm", "tests", "failed", "failed", True),
        ("klamm", "ShareMock", "passed", None, False),
        ("klamm", "Ours", "failed", "failed", False),
        ("klamm", "OursToo", "failed", "failed", True),
        ("klamm", "Theirs", "failed", "failed", False),
        ("kafka", "ShareAck", "passed", "passed", False),
        ("kafka", "ShareAck", "failed", "failed", True),
        ("kafka", "Ours", "failed", "failed", True),
        ("kafka", "Theirs", "failed", "failed", False),
    ],
)
def test_a_result_is_judged_by_the_lists(load, product, name, outcome, counted_as, fails_the_run):
    results = [Result(name, Outcome(outcome))]
    report = judge(results, load(LISTS), Product(product), {"PassesOnKafka", "ShareAck"})
    assert list(report.counts) == ([counted_as] if counted_as else [])
    assert bool(report.surprises) == fails_the_run


@pytest.mark.parametrize(("detail", "fails_the_run"), [("a race, again", False), ("lost", True)])
def test_an_entry_with_a_message_excuses_no_other_failure(load, detail, fails_the_run):
    entries = load('[[failing]]\ncause = "timing"\nmessage = "a race"\ntests = ["Racy"]')
    report = judge([Result("Racy", Outcome.FAILED, detail)], entries, Product.KLAMM)
    assert bool(report.surprises) == fails_the_run


def test_a_known_failure_is_reported_with_its_cause_or_as_mended(load):
    results = [Result("Ours", Outcome.FAILED), Result("Ours", Outcome.PASSED)]
    assert judge(results, load(LISTS), Product.KLAMM).notes == [
        "known failure: Ours: we are wrong",
        "passed, though listed as failing: Ours",
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[[excluded]]\nreason = "too hard"\ntests = ["A"]', "'too hard' is not one of"),
        ('[[failing]]\ntests = ["A"]', "A needs a cause"),
        ('[[ignored]]\ntests = ["A"]', "no list called ignored"),
    ],
)
def test_a_list_without_a_valid_reason_is_refused(load, text, complaint):
    with pytest.raises(ValueError, match=complaint):
        load(text)


def test_the_lists_of_every_suite_are_valid():
    assert [entry for suite in SUITES.values() for entry in expected.load(suite.expected)]
