"""A broker that must refuse to start."""

from harness.process import ProgramFailed


def refusal(broker):
    """Starts a broker that must stop by itself, and returns its message."""
    try:
        broker.start()
    except ProgramFailed as failure:
        return failure.output.splitlines()[-1]
    raise AssertionError("the broker started")
