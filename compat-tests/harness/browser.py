"""Headless Chromium, driven by Playwright."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

PROGRAM = "chromium-headless-shell"


@contextmanager
def chromium() -> Iterator[Browser]:
    """The system's build without a user interface, which opens a page at far less cost."""
    program = shutil.which(PROGRAM)
    if not program:
        raise FileNotFoundError(f"{PROGRAM} is not on PATH: install the system package")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        with playwright.chromium.launch(executable_path=program, args=flags) as browser:
            yield browser
