"""How a scenario is declared, and the broker as a scenario sees it."""

import itertools
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from differential.messages import build
from differential.normalise import Normaliser
from harness.cluster import Product
from harness.wait import wait_until
from harness.wire import Connection
from support.api import GROUP_RESOURCE, Error

BROKER = 1
NO_SUCH_ID = uuid.UUID(int=2**100)
# Records are stamped long ago, so that any recent time in a reply is the broker's own.
LONG_AGO = 1_600_000_000_000
TIMEOUT_MS = 60_000

# Kafka answers these before its broker has applied them. Klamm must not, so it gets no time.
_METADATA_WRITES = {
    *("CreateTopics", "DeleteTopics", "CreatePartitions", "AlterConfigs"),
    *("IncrementalAlterConfigs", "AlterPartitionReassignments", "AlterClientQuotas"),
}
_LISTED_BY = {"name", "topic", "resource_name", "group_id", "transactional_id"}


@dataclass(frozen=True)
class Scenario:
    api: str
    play: Callable
    since: int
    until: int | None
    alone: bool
    differs: dict

    @property
    def name(self):
        return f"{self.api}.{self.play.__name__}"

    def versions(self, advertised):
        return [
            version
            for version in advertised
            if self.since <= version and (self.until is None or version <= self.until)
        ]


SCENARIOS = []


def scenario(*apis, since=0, until=None, alone=False, differs=None):
    """Plays `function(broker)` once for each advertised version of each API.

    Scenarios run side by side, except those that change the whole broker and so are `alone`.
    `differs` maps the name of a difference in docs/compatibility.md to a pattern for the paths
    that it may affect in any reply. `Session.ask` takes the same for one reply.
    """

    def register(play):
        SCENARIOS.extend(Scenario(api, play, since, until, alone, differs or {}) for api in apis)
        return play

    return register


@dataclass(frozen=True)
class Step:
    api: str
    version: int
    reply: dict
    differs: dict


class Session:
    """One scenario's talk with one broker, at one `version` of its `api`."""

    def __init__(self, address, advertised, api, version, prefix, product, reference):
        self.api, self.version, self.prefix = api, version, prefix
        self.advertised = advertised
        self.steps = {}
        self.ids = {}
        self._address = address
        self.is_beside_kafka_3 = reference is Product.KAFKA_3
        self._lags = product is Product.KAFKA_4
        self._normaliser = Normaliser()
        self._connection = Connection(address)
        self._beats = itertools.count(45_001)

    def close(self):
        self._connection.socket.close()

    def name(self, word):
        """A name for a topic, group or transaction that no other scenario uses."""
        return f"{self.prefix}-{word}"

    def ask(self, label, fields, api=None, *, differs=None, own_words=False, listing=False):
        """Sends a request whose reply is compared, and returns the reply.

        `own_words` leaves error messages out of the comparison. `listing` leaves out the
        topics, groups and transactions of other scenarios.
        """
        request = self._request(api or self.api, fields)
        reply = self._exchange(request)
        return self._record(label, request, reply, differs, own_words, listing)

    def ask_later(self, fields, api=None):
        """Sends a request that blocks. Returns a function that takes a label and waits for it."""
        request, connection = self._request(api or self.api, fields), Connection(self._address)
        connection.send(request)

        def finish(label, differs=None):
            with connection:
                return self._record(label, request, connection.receive(request), differs)

        return finish

    def ask_for_bytes(self, label, fields):
        """Compares a reply that kafka-python cannot read, after its correlation id."""
        self._connection.send(self._request(self.api, fields))
        reply = {"bytes": self._connection.receive_frame()[4:]}
        self.steps[label] = Step(self.api, self.version, reply, {})

    def tell(self, fields):
        """Sends a request that has no reply."""
        self._connection.send(self._request(self.api, fields))

    def call(self, api, fields, version=None):
        """Sends a request that only sets the scene, and returns the reply."""
        reply = self._exchange(self._request(api, fields, version))
        self._normaliser.flatten(reply)
        return reply

    def topic(self, word="topic", partitions=1, config=None):
        """Creates a topic and returns its name. Its id is in `ids`."""
        name = self.name(word)
        config = {"retention.ms": "-1"} | (config or {})
        topic = {"name": name, "num_partitions": partitions, "replication_factor": 1}
        topic["configs"] = [{"name": key, "value": value} for key, value in config.items()]
        (created,) = self.call("CreateTopics", {"topics": [topic], "timeout_ms": TIMEOUT_MS}).topics
        assert created.error_code == Error.NONE, created
        self.ids[name] = created.topic_id
        return name

    def id_of(self, topic):
        return self.ids.get(topic, NO_SUCH_ID)

    def _request(self, api, fields, version=None):
        if version is None:
            version = self.version if api == self.api else self.advertised[api][-1]
        return build(api, min(version, self.advertised[api][-1]), self._with_ids(api, fields))

    def _with_ids(self, api, fields):
        """Gives each topic of a request about offsets its id as well as its name."""
        if api not in ("OffsetCommit", "OffsetFetch", "TxnOffsetCommit"):
            return fields

        def with_ids(holder):
            topics = holder.get("topics")
            ids = topics and [{"topic_id": self.id_of(it["name"])} | it for it in topics]
            return holder | {"topics": ids}

        if api == "OffsetFetch":
            return fields | {"groups": [with_ids(group) for group in fields["groups"]]}
        return with_ids(fields)

    def _exchange(self, request):
        try:
            reply = self._connection.call(request)
        except ConnectionError:
            self.close()
            self._connection = Connection(self._address)
            return None
        if self._lags and _api(request) in _METADATA_WRITES and _changed_anything(request, reply):
            # A broker shows an image before it has acted on it, but acts before showing the next.
            self._await_a_later_write()
            self._await_a_later_write()
        return reply

    def _await_a_later_write(self):
        key, value = "consumer.session.timeout.ms", str(next(self._beats))
        resource = {"resource_type": GROUP_RESOURCE, "resource_name": f"clock-{self.prefix}"}
        change = resource | {"configs": [{"name": key, "value": value}]}
        self._connection.call(build("IncrementalAlterConfigs", 1, {"resources": [change]}))

        def shown():
            query = {"resources": [resource | {"configuration_keys": [key]}]}
            (result,) = self._connection.call(build("DescribeConfigs", 4, query)).results
            return result.configs[0].value == value

        wait_until("Kafka's broker to catch up with its controller", shown)

    def _record(self, label, request, reply, differs, own_words=False, listing=False):
        assert label not in self.steps, f"two steps are called {label!r}"
        if reply is None:
            flat = {"connection": "closed"}
        else:
            flat = self._normaliser.flatten(self._own_part(reply) if listing else reply)
        if own_words:
            flat = {path: flat[path] for path in flat if not path.endswith("error_message")}
        self.steps[label] = Step(_api(request), request.version, flat, differs or {})
        return reply

    def _own_part(self, entry):
        """Drops every listed thing whose name is not this scenario's."""
        for name, field in entry.fields.items():
            if field.is_struct_array() and (entries := getattr(entry, name)):
                naming = field.fields.keys() & _LISTED_BY
                own = [
                    self._own_part(each)
                    for each in entries
                    if all(getattr(each, key).startswith(self.name("")) for key in naming)
                ]
                setattr(entry, name, own)
        return entry


def _api(request):
    return request.name.removesuffix("Request")


def _changed_anything(request, reply):
    (results,) = [value for value in reply.to_dict().values() if isinstance(value, list)]
    accepted = any(result.get("error_code", 0) == Error.NONE for result in results)
    return accepted and not getattr(request, "validate_only", False)
