"""The console's JSON API, as a script uses it."""

import json
import re
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage, HTTPSConnection
from urllib.parse import urlencode, urlsplit

from harness.wait import PATIENCE, wait_until

# For a cluster's settings: any free port, and history that comes quickly.
CONSOLE = {"klamm.http.listener": "127.0.0.1:0", "klamm.http.sample.interval.ms": 200}


def console_url(broker):
    """Where the broker's latest run said that its console is."""

    def printed():
        return re.findall(r"The console is at (https?://[\w.:\[\]-]+)", broker.output())

    url = wait_until(f"the console of {broker.name}", printed)[-1]
    return url.replace("//0.0.0.0:", "//127.0.0.1:")


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        """The status and the error's code."""
        assert self.status >= 400, self
        return self.status, self.json()["error"]["code"]


class Console:
    """A path without a leading slash is one of the API's. `headers` go with every request."""

    def __init__(self, broker, *, tls=None, source="127.0.0.1", headers=None):
        self.url = console_url(broker)
        self.headers = dict(headers or {})
        self._tls, self._source = tls, (source, 0)

    @contextmanager
    def open(self, method, path, body=None, headers=None, **query):
        """Yields the response with its body unread. A `body` that is not bytes is sent as JSON."""
        kind, tls = (HTTPSConnection, {"context": self._tls}) if self._tls else (HTTPConnection, {})
        address = urlsplit(self.url).netloc
        with closing(kind(address, timeout=PATIENCE, source_address=self._source, **tls)) as http:
            target = path if path.startswith("/") else f"/api/v1/{path}"
            target += f"?{urlencode(query)}" if query else ""
            content = {} if body is None else {"Content-Type": "application/json"}
            data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
            http.request(method, target, data, content | self.headers | (headers or {}))
            with http.getresponse() as response:
                yield response

    def request(self, method, path, body=None, headers=None, **query):
        with self.open(method, path, body, headers, **query) as response:
            return Reply(response.status, response.headers, response.read())

    def call(self, method, path, body=None, **query):
        """A request that must succeed. Returns its JSON, if it has any."""
        reply = self.request(method, path, body, **query)
        assert reply.status < 300, reply
        return reply.json() if reply.body else None

    def get(self, path, **query):
        return self.call("GET", path, **query)

    def log_in(self, **credentials):
        """Keeps the cookie, if the login succeeds."""
        reply = self.request("POST", "session", credentials)
        if reply.status == 200:
            self.headers["Cookie"] = reply.headers["Set-Cookie"].split(";")[0]
        return reply

    def scan(self, topic, start="newest", **fields):
        """The messages of a whole scan, and its last event."""
        reply = self.request("POST", "scan", {"topic": topic, "from": start, **fields})
        assert reply.status == 200, reply
        events = [json.loads(line) for line in reply.body.splitlines()]
        return [event for event in events if event["type"] == "message"], events[-1]

    def listed(self, kind, name):
        """The entry for one of the `topics` or `groups`, or None."""
        key = "name" if kind == "topics" else "id"
        return next((entry for entry in self.get(kind)[kind] if entry[key] == name), None)
