"""Reads the table of tests in librdkafka's test.c, and what its runner prints."""

import re
from collections import defaultdict

from upstream.suite import Outcome, Result

_DECLARATION = re.compile(r"_TEST\((\d{4})(\w+),(.*?)(?=_TEST\(|\{NULL\})", re.DOTALL)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SUMMARY_ROW = re.compile(r"^\| (\w+) +\| +(\w+) \| +[\d.]+s \|(.*)", re.MULTILINE)
_OUTCOMES = {"PASSED": Outcome.PASSED, "SKIPPED": Outcome.SKIPPED}


def broker_tests(source: str) -> dict[str, list[str]]:
    """The names of the tests that use a broker, by unit: `0045`, or `0045-noautocreate`."""
    units = defaultdict(list)
    for number, rest, attributes in _DECLARATION.findall(source):
        if "TEST_F_LOCAL" not in attributes and "TEST_F_MANUAL" not in attributes:
            scenario = "-noautocreate" if '"noautocreate"' in attributes else ""
            units[number + scenario].append(number + rest)
    return dict(units)


def results(names: list[str], output: str) -> list[Result]:
    """A test that the summary lacks has failed: the runner crashed."""
    rows = _SUMMARY_ROW.findall(_COLOUR.sub("", output))
    summary = {
        name: Result(name, _OUTCOMES.get(state, Outcome.FAILED), detail.strip() or state.lower())
        for name, state, detail in rows
    }
    return [summary.get(name, Result(name, Outcome.FAILED, "no summary")) for name in names]
