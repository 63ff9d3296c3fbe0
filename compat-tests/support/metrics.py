"""/metrics, as Prometheus's own parser reads it."""

from prometheus_client.parser import text_string_to_metric_families

from support.console import Console


class Scrape:
    def __init__(self, broker, headers=None, **query):
        reply = Console(broker, headers=headers).request("GET", "/metrics", **query)
        assert reply.status == 200, reply
        self.text = reply.body.decode()
        families = text_string_to_metric_families(self.text)
        self.samples = [sample for family in families for sample in family.samples]

    def all(self, name, **labels):
        return [
            s.value for s in self.samples if s.name == name and labels.items() <= s.labels.items()
        ]

    def one(self, name, **labels):
        (value,) = self.all(name, **labels)
        return value
