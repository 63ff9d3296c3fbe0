"""A real Prometheus that scrapes brokers."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from harness.ports import Port
from harness.server import Server
from harness.wait import PATIENCE
from support.console import console_url


class Prometheus(Server):
    def __init__(self, directory, brokers, rules, job="klamm"):
        super().__init__(directory, "prometheus", Port())
        targets = [urlsplit(console_url(broker)).netloc for broker in brokers]
        self._configuration = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": job, "static_configs": [{"targets": targets}]}],
        }

    def prepare(self):
        (self.home / "prometheus.yaml").write_text(json.dumps(self._configuration))

    def command(self):
        return [
            "prometheus",
            f"--config.file={self.home / 'prometheus.yaml'}",
            f"--storage.tsdb.path={self.home / 'data'}",
            f"--web.listen-address={self.address}",
        ]

    def is_ready(self):
        return self._get("/-/ready")[0] == 200

    def query(self, expression):
        status, body = self._get(f"/api/v1/query?{urlencode({'query': expression})}")
        assert status == 200, (expression, body)
        return json.loads(body)["data"]["result"]

    def alerts(self):
        """The names of those that are pending or firing."""
        return {series["metric"]["alertname"] for series in self.query("ALERTS")}

    def _get(self, path):
        with closing(HTTPConnection(self.address, timeout=PATIENCE)) as http:
            http.request("GET", path)
            response = http.getresponse()
            return response.status, response.read()
