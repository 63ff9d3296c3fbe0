"""Reads pytest's JUnit report."""

from xml.etree import ElementTree

from upstream.suite import Outcome, Result

_VERDICTS = {"failure": Outcome.FAILED, "error": Outcome.FAILED, "skipped": Outcome.SKIPPED}


def results(unit: str, report: str) -> list[Result]:
    """None if pytest died before it wrote the report."""
    cases = ElementTree.fromstring(report).iter("testcase") if report else []
    return [_result(f"{unit}.{case.get('name')}", case) for case in cases]


def _result(name: str, case: ElementTree.Element) -> Result:
    for tag, outcome in _VERDICTS.items():
        if (verdict := case.find(tag)) is not None:
            return Result(name, outcome, verdict.get("message", "").partition("\n")[0])
    return Result(name, Outcome.PASSED)
