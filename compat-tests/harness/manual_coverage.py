"""Which of the manual's `sh` blocks the tests have run.

A block has run if a test took it from its page, and a shell was given all its lines in order.
Only addresses, ports and absolute paths may differ.
"""

import json
import os
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from harness.cache import CHECKOUT
from harness.markdown import Block, Page, manual_pages

# Names the directory in which each test process keeps its part of the record.
RECORD_VARIABLE = "KLAMM_MANUAL_RECORD"
EXEMPTIONS = "compat-tests/manual/not_run.toml"

# A test may start a server with `exec`, to learn its process id.
_START = r"^(?:\(?exec )?"
_ADDRESS = r"[\w.-]+:\d{4,5}"
_PORT = r"\b\d{4,5}\b"
_ABSOLUTE_PATH = r"(?<![\w/:.}])~?/[\w./-]+"
_REPLACEABLE = re.compile(f"{_ADDRESS}(?:,{_ADDRESS})*|{_PORT}|{_ABSOLUTE_PATH}")


def record_taken(block: Block) -> None:
    _append("taken", block.place)


def record_run(script: str) -> None:
    _append("run", script)


def _append(kind: str, text: str) -> None:
    if directory := os.environ.get(RECORD_VARIABLE):
        with Path(directory, f"{os.getpid()}.{kind}").open("a") as file:
            print(json.dumps(text), file=file)


@dataclass
class Record:
    places_taken: set[str]
    scripts: set[str]

    @classmethod
    def read(cls, directory: Path) -> Self:
        def entries(kind: str) -> set[str]:
            files = directory.glob(f"*.{kind}")
            return {json.loads(line) for file in files for line in file.read_text().splitlines()}

        return cls(entries("taken"), entries("run"))

    def has_run(self, block: Block) -> bool:
        fixed_parts = map(re.escape, _REPLACEABLE.split(block.text.strip()))
        pattern = re.compile(_START + r"\S+".join(fixed_parts) + "$", re.MULTILINE)
        return block.place in self.places_taken and any(map(pattern.search, self.scripts))


@dataclass
class Exemption:
    page: str
    # The start of the block's text.
    starts: str
    reason: str
    tests: list[str] = field(default_factory=list)

    def covers(self, block: Block) -> bool:
        return block.page == self.page and block.text.startswith(self.starts)


def listed_exemptions() -> list[Exemption]:
    listed = tomllib.loads((CHECKOUT / EXEMPTIONS).read_text())
    return [Exemption(**entry) for entry in listed["block"]]


def shell_blocks() -> list[Block]:
    blocks = [block for name in manual_pages() for block in Page.read(name).blocks]
    return [block for block in blocks if block.language == "sh"]


def not_run(blocks: Sequence[Block], exemptions: Sequence[Exemption], record: Record) -> list[str]:
    return [
        f"{block.place}: no test ran this block: {block.text.strip().splitlines()[0]}"
        for block in blocks
        if not record.has_run(block) and not any(each.covers(block) for each in exemptions)
    ]


def stale(blocks: Sequence[Block], exemptions: Sequence[Exemption], record: Record) -> list[str]:
    problems = []
    for exemption in exemptions:
        entry = f"{EXEMPTIONS}: the entry {exemption.starts!r} of {exemption.page}"
        covered = [block for block in blocks if exemption.covers(block)]
        if len(covered) != 1:
            problems.append(f"{entry} matches {len(covered)} blocks, and must match one")
        elif record.has_run(covered[0]):
            problems.append(f"{entry} is not needed, because a test ran {covered[0].place}")
        for test in exemption.tests:
            if not (CHECKOUT / "compat-tests" / test).exists():
                problems.append(f"{entry} names the test {test}, which does not exist")
    return problems
