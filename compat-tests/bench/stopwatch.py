"""Times something that can only be polled for."""

import time
from collections.abc import Callable

from harness.wait import PATIENCE


def time_until(
    what: str, start: float, probe: Callable[[], float | None], least_pause: float = 0.001
) -> float:
    """The seconds from `start` to the first moment that `probe` returns, by `time.monotonic`.

    The pause grows with the wait, so polling neither blurs a short time nor slows a long one.
    """
    while (moment := probe()) is None:
        if (elapsed := time.monotonic() - start) > PATIENCE:
            raise TimeoutError(f"waited {PATIENCE:g} s for {what}")
        time.sleep(max(least_pause, elapsed / 100))
    return moment - start
