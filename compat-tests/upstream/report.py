"""Judges results against a suite's lists, and sums them up."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from harness.cluster import Product
from upstream.expected import Entry, Kind, find
from upstream.suite import Outcome, Result


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    # What the lists foresee, and what they do not. Only the second fails the run.
    notes: list[str] = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)

    def totals(self) -> str:
        columns = ("passed", "failed", "skipped", "excluded")
        return ", ".join(f"{self.counts[column]} {column}" for column in columns)


def judge(
    results: Iterable[Result],
    entries: Sequence[Entry],
    product: Product,
    passed_on_kafka: Collection[str] = (),
) -> Report:
    report = Report()
    for result in results:
        entry = find(entries, result.name)
        if entry and entry.kind is Kind.UNCOUNTED:
            continue
        if product is not Product.KLAMM:
            _count(report, result, entry if entry and entry.kind is Kind.FAILING_ON_KAFKA else None)
        elif entry and entry.kind is Kind.EXCLUDED:
            _count_excluded(report, result, entry)
        elif result.outcome is Outcome.SKIPPED and result.name in passed_on_kafka:
            detail = f"skipped, though it passes on Kafka: {result.detail}"
            _count(report, Result(result.name, Outcome.FAILED, detail), entry)
        else:
            _count(report, result, entry)
    return report


def _count(report: Report, result: Result, entry: Entry | None) -> None:
    report.counts[result.outcome.value] += 1
    if result.outcome is Outcome.FAILED and entry:
        report.notes.append(f"known failure: {result.name}: {entry.why}")
    elif result.outcome is Outcome.FAILED:
        report.surprises.append(f"FAILED: {result.name}: {result.detail}")
    elif result.outcome is Outcome.PASSED and entry and entry.kind is Kind.FAILING:
        report.notes.append(f"passed, though listed as failing: {result.name}")


def _count_excluded(report: Report, result: Result, entry: Entry) -> None:
    if result.outcome is Outcome.PASSED:
        report.counts["passed"] += 1
        report.surprises.append(f"PASSED, so take it off the list for {entry.why}: {result.name}")
    else:
        report.counts["excluded"] += 1
