"""Finding out how many connections a broker serves, and changing its limits."""

from contextlib import ExitStack

from differential.messages import build
from harness.wire import Connection
from support.api import BROKER_RESOURCE
from support.rights import error_codes


def is_served(connection):
    try:
        return not error_codes(connection.call(build("ApiVersions", 0, {})))
    except ConnectionError:
        return False


def admitted(address, attempts, connect=Connection):
    """How many of this many connections are served at the same time."""
    with ExitStack() as stack:
        return sum(is_served(stack.enter_context(connect(address))) for _ in range(attempts))


def configure(api, name, value, broker=""):
    """Stores a setting for one broker, or for all."""
    change = {"resource_type": BROKER_RESOURCE, "resource_name": str(broker)}
    change["configs"] = [{"name": name, "value": str(value)}]
    (result,) = api.call(build("IncrementalAlterConfigs", 1, {"resources": [change]})).responses
    assert not result.error_code, result.error_message
