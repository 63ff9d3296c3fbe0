"""Settings that clients store for a broker, and the levels of its loggers."""

from differential.messages import build
from support.api import BROKER_RESOURCE

LOGGER_RESOURCE = 8
EVERY_BROKER = ""
_SET, _DELETE = 0, 1


def try_storing(api, settings, name=1, kind=BROKER_RESOURCE, **fields):
    """A value of None deletes its key. Returns the result, which has the error."""
    configs = [
        {"name": key, "value": None, "config_operation": _DELETE}
        if value is None
        else {"name": key, "value": str(value), "config_operation": _SET}
        for key, value in settings.items()
    ]
    change = {"resource_type": kind, "resource_name": str(name), "configs": configs}
    request = build("IncrementalAlterConfigs", 1, {"resources": [change]} | fields)
    return api.call(request).responses[0]


def store(api, settings, name=1, kind=BROKER_RESOURCE):
    result = try_storing(api, settings, name, kind)
    assert not result.error_code, result.error_message
