"""The pages of the manual, as headings, prose and blocks of code."""

import re
from dataclasses import dataclass
from typing import Self

from harness.cache import CHECKOUT

_FENCE = re.compile(r"( *)```(\w*)")
_HEADING = re.compile(r"#+ (.+)")
_STEP = re.compile(r"(\d+)\. ")


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    heading: str
    # The number of the list item that holds the block, or 0.
    step: int
    language: str
    text: str

    @property
    def place(self) -> str:
        return f"{self.page}:{self.line}"


@dataclass
class Page:
    headings: list[str]
    # Each line outside the blocks, by its number.
    prose: dict[int, str]
    blocks: list[Block]

    @classmethod
    def read(cls, name: str) -> Self:
        return cls.parse(name, (CHECKOUT / name).read_text())

    @classmethod
    def parse(cls, name: str, text: str) -> Self:
        page, heading, step = cls([], {}, []), "", 0
        lines = enumerate(text.splitlines(), start=1)
        for number, line in lines:
            if fence := _FENCE.fullmatch(line):
                indent, language = fence.groups()
                code = ""
                for _, inside in lines:
                    if inside == f"{indent}```":
                        break
                    code += inside.removeprefix(indent) + "\n"
                else:
                    raise ValueError(f"{name}:{number}: the block is not closed")
                block = Block(name, number, heading, step if indent else 0, language, code)
                page.blocks.append(block)
                continue
            page.prose[number] = line
            if title := _HEADING.fullmatch(line):
                heading, step = title[1], 0
                page.headings.append(heading)
            elif item := _STEP.match(line):
                step = int(item[1])
        return page


def manual_pages() -> list[str]:
    """Their paths in the checkout."""
    return ["README.md", *sorted(f"docs/{path.name}" for path in CHECKOUT.glob("docs/*.md"))]
