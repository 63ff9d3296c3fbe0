"""Every relative link in the manual and the changelog leads to a file, and to a heading in it."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest

from harness.cache import CHECKOUT
from harness.markdown import Page, manual_pages

CODE = re.compile(r"`[^`]*`")
# The target of an inline link or image, of a reference's definition, or of an HTML tag.
TARGET = re.compile(r'(?:\]\(|^\[[^\]]+\]: +|(?:href|src)=")([^\s)"]+)')


def anchors(page):
    """As GitHub makes them, which numbers a repeated heading."""
    seen = Counter()
    for heading in page.headings:
        title = re.sub(r"\]\(.*?\)", "", heading)
        anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def resolves(link, source):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = source.parent / unquote(url.path) if url.path else source
    if url.fragment and target.suffix == ".md" and target.exists():
        return unquote(url.fragment) in anchors(Page.parse(target.name, target.read_text()))
    return target.exists()


def broken_links(source):
    return [
        f"{source.name}:{number}: {link}"
        for number, line in Page.parse(source.name, source.read_text()).prose.items()
        for link in TARGET.findall(CODE.sub("", line))
        if not resolves(link, source)
    ]


@pytest.mark.parametrize("name", ["CHANGELOG.md", *manual_pages()])
def test_every_link_resolves(name):
    broken = broken_links(CHECKOUT / name)
    assert not broken, "\n".join(broken)


def test_only_missing_files_and_headings_are_reported(tmp_path):
    (tmp_path / "other.md").write_text("# `a.b`, c\n## Twice\n## Twice\n```sh\n# comment\n```\n")
    (page := tmp_path / "page.md").write_text(
        "# Top\n"
        "[a](#top) [b](other.md#ab-c) [c](other.md#twice-1) `[d](code)` [e](https://example.org)\n"
        "[f](#gone) ![g](gone.png) [`h`](other.md#comment)\n"
    )

    assert broken_links(page) == [
        f"page.md:3: {link}" for link in ["#gone", "gone.png", "other.md#comment"]
    ]
