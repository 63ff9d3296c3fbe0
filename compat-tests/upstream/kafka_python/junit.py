"""Reads pytest's JUnit report."""

from xml.etree import ElementTree

from upstream.suite import Outcome, Result

_VERDICTS = {"failure": Outcome.FAILED, "error": Outcome.FAILED, "skipped": Outcome.SKIPPED}
_RAN_EVERY_TEST = (0, 1)  # Of pytest's exit statuses.


def results(unit: str, report: str, status: int) -> list[Result]:
    """The report is empty if pytest died, and lacks the later tests if it was interrupted."""
    cases = ElementTree.fromstring(report).iter("testcase") if report else []
    found = [_result(f"{unit}.{case.get('name')}", case) for case in cases]
    if status not in _RAN_EVERY_TEST:
        found.append(Result(unit, Outcome.FAILED, f"exit status {status}"))
    return found


def _result(name: str, case: ElementTree.Element) -> Result:
    for tag, outcome in _VERDICTS.items():
        if (verdict := case.find(tag)) is not None:
            return Result(name, outcome, verdict.get("message", "").partition("\n")[0])
    return Result(name, Outcome.PASSED)
