"""Judges results against a suite's lists, and sums them up."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from harness.cluster import Product
from upstream.expected import Entry, Kind, find, load
from upstream.saved import Saved
from upstream.suite import Outcome, Result, Suite


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    # The names of the tests that count as passed.
    passed: set[str] = field(default_factory=set)
    # What the lists foresee, and what they do not. Only the second fails the run.
    notes: list[str] = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)

    def totals(self) -> str:
        columns = ("passed", "failed", "skipped", "excluded")
        return ", ".join(f"{self.counts[column]} {column}" for column in columns)


def saved_report(suite: Suite, product: Product, units: Sequence[str]) -> Report:
    saved = Saved(suite, product)
    results = [result for unit in units for result in saved.results(unit)]
    passed = {
        result.name
        for unit in units
        for result in Saved(suite, Product.KAFKA_4).results(unit)
        if result.outcome is Outcome.PASSED
    }
    # All of a slice passes on Kafka, and CI has no saved control to say so.
    passed |= {result.name for unit in suite.slice for result in saved.results(unit)}
    # A class that is skipped reports only its own name, and not those of its tests.
    reported = {result.name for result in results}
    for unit in filter(saved.results, units):
        for control in Saved(suite, Product.KAFKA_4).results(unit):
            if control.outcome is Outcome.PASSED and control.name not in reported:
                results.append(Result(control.name, Outcome.SKIPPED, "it was not reported"))
    report = judge(results, load(suite.expected), product, passed)
    report.surprises += [f"NOT RUN: {unit}" for unit in units if not saved.results(unit)]
    return report


def judge(
    results: Iterable[Result],
    entries: Sequence[Entry],
    product: Product,
    passed_on_kafka: Collection[str] = (),
) -> Report:
    report = Report()
    for result in results:
        entry = find(entries, result)
        if entry and entry.kind is Kind.UNCOUNTED:
            continue
        if entry and entry.kind is Kind.FAILING_ON_KAFKA and result.name in passed_on_kafka:
            entry = None
        if result.outcome is Outcome.PASSED:
            report.passed.add(result.name)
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
