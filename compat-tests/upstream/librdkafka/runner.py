"""Reads the table of tests in librdkafka's test.c, and what its runner prints."""

import re
from collections import defaultdict

from upstream.suite import Outcome, Result

_DECLARATION = re.compile(r"_TEST\((\d{4})(\w+),(.*?)(?=_TEST\(|\{NULL\})", re.DOTALL)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def broker_tests(source: str) -> dict[str, list[str]]:
    """The names of the tests that use a broker, by unit: `0045`, or `0045-noautocreate`."""
    units = defaultdict(list)
    for number, rest, attributes in _DECLARATION.findall(source):
        if not re.search("TEST_F_LOCAL|TEST_F_MANUAL|_mock$", attributes + rest):
            scenario = "-noautocreate" if '"noautocreate"' in attributes else ""
            units[number + scenario].append(number + rest)
    return dict(units)


def results(names: list[str], output: str) -> list[Result]:
    """From the runner's running commentary, as it aborts before its summary is written."""
    plain = _COLOUR.sub("", output)
    return [_result(name, plain) for name in names]


def _result(name: str, output: str) -> Result:
    if failure := re.search(rf'### Test "{name}(?: \((.*)\))?" failed at .*\n(.*)', output):
        return Result(name, Outcome.FAILED, ": ".join(filter(None, failure.groups())))
    if f"= Test {name} PASSED =" in output:
        return Result(name, Outcome.PASSED)
    if skip := re.search(rf"\[{name} */.*SKIPPING TEST: ([^[\n]*)", output):
        return Result(name, Outcome.SKIPPED, skip[1])
    return Result(name, Outcome.FAILED, "it did not finish")
