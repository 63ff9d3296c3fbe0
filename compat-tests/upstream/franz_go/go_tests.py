"""Reads Go's test sources, and what a test program prints."""

import re

from upstream.program import with_exit_status
from upstream.suite import Outcome, Result

_FUNCTION = re.compile(r"^func (Test\w+)\(.*?^}", re.MULTILINE | re.DOTALL)
# Every way that the package has to learn where the brokers are.
_FINDS_A_BROKER = re.compile(r"\b(newTestClient|getSeedBrokers|adm|tmp[A-Z]\w+)\(|[a-z]Seeds\b")
_VERDICT = re.compile(r"^( *)--- (PASS|FAIL|SKIP): (\S+)", re.MULTILINE)
_OUTCOMES = {"PASS": Outcome.PASSED, "FAIL": Outcome.FAILED, "SKIP": Outcome.SKIPPED}


def broker_tests(source: str) -> list[str]:
    return [test[1] for test in _FUNCTION.finditer(source) if _FINDS_A_BROKER.search(test[0])]


def results(test: str, output: str, status: int) -> list[Result]:
    """Its innermost subtests, and the test itself if it failed apart from them."""
    verdicts = _VERDICT.findall(output)
    # A subtest's own name may have slashes, so only the indentation shows whose it is.
    next_indents = [indent for indent, _, _ in verdicts[1:]] + [""]
    found = [
        Result(name, _OUTCOMES[verdict])
        for (indent, verdict, name), next_indent in zip(verdicts, next_indents, strict=False)
        if len(next_indent) <= len(indent) and name.partition("/")[0] == test
    ]
    return with_exit_status(test, found, status)
