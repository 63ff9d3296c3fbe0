"""The table of results in docs/compatibility.md."""

import re
from collections.abc import Iterable

from harness.cache import CHECKOUT
from harness.cluster import Product
from upstream.report import Report, saved_report
from upstream.saved import Saved
from upstream.suite import Suite

PAGE = CHECKOUT / "docs" / "compatibility.md"

_TABLE = re.compile(r"^\| Suite \|.*(\n\|.*)*", re.MULTILINE)
_HEADER = (
    *("Suite", "Version", "Kafka: passed", "Failed"),
    *("Klamm: passed", "Failed", "Excluded", "Skipped", "Of Kafka's passes"),
)


def write(suites: Iterable[Suite]) -> str:
    """Puts the saved results of whole runs into the page's table, and returns the table.

    A product without a whole run keeps the counts that the table has for that version of the suite,
    so the suites need not all run on one machine.
    """
    page = PAGE.read_text()
    rows = [_row(suite, _old_row(page, suite)) for suite in suites]
    table = "\n".join([_line(_HEADER), "|---" * len(_HEADER) + "|", *map(_line, rows)])
    before, _, after = _TABLE.split(page)
    PAGE.write_text(before + table + after)
    return table


def _old_row(page: str, suite: Suite) -> list[str]:
    start = [f"`{suite.name}`", suite.version]
    for line in page.splitlines():
        if line.startswith(_line(start)):
            return [cell.strip() for cell in line.split("|")[1:-1]]
    return [*start, "Not run", "", "Not run", "", "", "", ""]


def _row(suite: Suite, old: list[str]) -> list[str]:
    kafka, klamm = _whole_report(suite, Product.KAFKA_4), _whole_report(suite, Product.KLAMM)
    if not (kafka or klamm):
        return old
    share = ""
    if kafka and klamm and kafka.passed:
        share = f"{len(kafka.passed & klamm.passed) / len(kafka.passed):.1%}"
    return [
        *old[:2],
        *(_counts(kafka, "passed", "failed") if kafka else old[2:4]),
        *(_counts(klamm, "passed", "failed", "excluded", "skipped") if klamm else old[4:8]),
        share,
    ]


def _whole_report(suite: Suite, product: Product) -> Report | None:
    units = suite.units()
    if not all(map(Saved(suite, product).results, units)):
        return None
    return saved_report(suite, product, units)


def _counts(report: Report, *columns: str) -> list[str]:
    return [str(report.counts[column]) for column in columns]


def _line(cells: Iterable[str]) -> str:
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)
