"""kafka-python's request classes, by API name, filled in from plain dicts."""

from kafka.protocol import admin, consumer, metadata, producer, sasl

from support import schemas

REQUESTS = {
    name.removesuffix("Request"): request
    for module in (admin, consumer, metadata, producer, sasl, schemas)
    for name, request in vars(module).items()
    if name.endswith("Request") and hasattr(request, "API_KEY")
}
API_NAMES = {request.API_KEY: name for name, request in REQUESTS.items()}
API_KEYS = {name: key for key, name in API_NAMES.items()}


def build(api, version, fields):
    """A request. Fields that the version lacks are left out, so one dict serves every version."""
    return REQUESTS[api][version](**_arguments(REQUESTS[api], fields))


def _arguments(message, fields):
    return {name: _value(message.fields[name], value) for name, value in fields.items()}


def _value(field, value):
    if value is not None and field.is_struct_array():
        return [field(**_arguments(field, entry)) for entry in value]
    if value is not None and field.is_struct():
        return field(**_arguments(field, value))
    return value
