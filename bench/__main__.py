"""scripts/bench: builds, runs the chosen rows and prints their table."""

import argparse

from bench import report
from bench.build import build
from bench.contenders import Side
from bench.method import Line
from bench.rows import CLUSTER_ROWS, ROWS, SINGLE_ROWS
from bench.session import Session

_GROUPS = {"single": list(SINGLE_ROWS), "cluster": list(CLUSTER_ROWS)}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Measures Klamm beside Kafka and prints a Markdown table.",
        epilog="\n".join(f"{group}: {' '.join(rows)}" for group, rows in _GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="rows or groups (default: all)")
    sides = [side.value for side in Side]
    parser.add_argument("--only", action="append", choices=sides, help="may be repeated")
    parser.add_argument("--runs", type=int, help="measured runs of each row (default: 5)")
    parser.add_argument(
        "--smoke",
        action="store_true",
        help="one tiny run on debug builds: shows that the rows work, and measures nothing",
    )
    options = parser.parse_args()
    chosen = {row for name in options.rows or ROWS for row in _GROUPS.get(name, [name])}
    if unknown := chosen - ROWS.keys():
        parser.error(f"no row {', '.join(sorted(unknown))}; the rows are {', '.join(ROWS)}")
    if options.runs is not None and options.runs < 1:
        parser.error("--runs must be at least 1")
    options.rows = [row for row in ROWS if row in chosen]
    options.sides = [side for side in Side if side.value in (options.only or sides)]
    return options


def main() -> None:
    options = _options()
    build("klamm-bench", "KLAMM_BENCH_BIN", options.smoke)
    if Side.KLAMM in options.sides:
        build("klamm", "KLAMM_BIN", options.smoke)
    runs = options.runs or (1 if options.smoke else 5)
    lines: list[Line] = []
    try:
        with Session(options.sides, runs, options.smoke) as session:
            for row in options.rows:
                lines += ROWS[row](session)
    finally:
        # A row that fails does not cost the ones before it.
        if lines:
            print(report.table(lines, runs, options.smoke))


main()
