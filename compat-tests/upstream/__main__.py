"""scripts/compat: runs another project's test suite on Klamm, or on Kafka as the control."""

import argparse
import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from harness.cluster import Product
from harness.java import KAFKA_3, KAFKA_4
from upstream import expected
from upstream.registry import SUITES
from upstream.report import Report, judge
from upstream.saved import Saved
from upstream.suite import Outcome, Result, Run, Suite

_ISOLATED = "KLAMM_COMPAT_ISOLATED"


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/compat", description=__doc__)
    add = parser.add_argument
    add("suite", choices=SUITES)
    add("--against", choices=["klamm", "kafka"], default="klamm")
    add("--only", type=re.compile, default="", metavar="REGEX", help="the units that match")
    add("--slice", action="store_true", help="the units that CI runs")
    add("--jobs", type=int, metavar="N", help="units to run at once")
    add("--resume", action="store_true", help="run only units that have no saved results")
    add("--failed", action="store_true", help="run only units whose saved results are a surprise")
    return parser.parse_args()


def _isolate() -> None:
    """Starts again with only a loopback of our own, as suites assume fixed ports."""
    if _ISOLATED in os.environ:
        return
    KAFKA_3.libs()
    KAFKA_4.libs()
    private = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"']
    again = [sys.executable, "-m", "upstream", *sys.argv[1:]]
    os.execvpe(private[0], (*private, "sh", *again), os.environ | {_ISOLATED: "1"})


def _run_unit(run: Run, unit: str, saved: Saved) -> None:
    log = saved.log(unit)
    log.write_text("")
    started = time.monotonic()
    results = run(unit, log) or [Result(unit, Outcome.FAILED, "it reported no test")]
    saved.save(unit, results)
    outcomes = [result.outcome for result in results]
    counts = ", ".join(f"{outcomes.count(o)} {o.value}" for o in Outcome if o in outcomes)
    print(f"{unit}: {counts} ({time.monotonic() - started:.0f} s)", flush=True)


def _run(suite: Suite, product: Product, units: list[str], jobs: int) -> None:
    saved = Saved(suite, product)
    # Otherwise, after a run that is cut short, --resume would take an older build's results.
    for unit in units:
        saved.forget(unit)
    with suite.running(product) as run:
        pool = ThreadPoolExecutor(jobs)
        try:
            list(pool.map(lambda unit: _run_unit(run, unit, saved), units))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _report(suite: Suite, product: Product, units: list[str]) -> Report:
    saved, control = Saved(suite, product), Saved(suite, Product.KAFKA_4)
    results = [result for unit in units for result in saved.results(unit)]
    passed = {
        r.name for unit in units for r in control.results(unit) if r.outcome is Outcome.PASSED
    }
    # All of a slice passes on Kafka, and CI has no saved control to say so.
    passed |= {r.name for unit in suite.slice for r in saved.results(unit)}
    report = judge(results, expected.load(suite.expected), product, passed)
    report.surprises += [f"NOT RUN: {unit}" for unit in units if not saved.results(unit)]
    return report


def _is_due(suite: Suite, product: Product, unit: str, options: argparse.Namespace) -> bool:
    if not (options.resume or options.failed):
        return True
    if not Saved(suite, product).results(unit):
        return bool(options.resume)
    return bool(options.failed and _report(suite, product, [unit]).surprises)


def main() -> None:
    options = _options()
    suite, product = SUITES[options.suite], Product(options.against)
    every = suite.units()
    units = list(filter(options.only.search, suite.slice if options.slice else every))
    if not units:
        sys.exit(f"No unit matches. {suite.name} has: {' '.join(every)}")
    expected.load(suite.expected)  # A mistake in the lists should not wait for the end of a run.
    if due := [unit for unit in units if _is_due(suite, product, unit, options)]:
        _isolate()
        _run(suite, product, due, options.jobs or suite.jobs)

    report = _report(suite, product, units)
    print("", *report.notes, *report.surprises, sep="\n")
    print(f"Logs are in {Saved(suite, product).directory}")
    print(f"{suite.name} {suite.version} on {product.value}: {report.totals()}")
    sys.exit(bool(report.surprises))


if __name__ == "__main__":
    main()
