"""The commands of docs/console.md and docs/console-api.md."""

import json

from support.api import Api, Error
from support.batches import batch
from support.credentials import Issuer
from support.groups import Group
from support.reader import MARKS, blocks, reader_fixture  # noqa: F401
from support.secured import PLAIN_MODULE, listen, signed_tokens

pytestmark = MARKS
CONSOLE = {"klamm.http.listener": "127.0.0.1:8048"}


def test_a_script_logs_in_with_a_password_or_a_token(reader):
    with_password, with_token = blocks("console.md", "Logging in")
    issuer = Issuer(reader.home / "issuer")
    cluster = reader.new_cluster(settings=CONSOLE)
    broker = cluster.broker(1)
    listen(broker, SASL="SASL_PLAINTEXT")
    broker.settings |= signed_tokens("SASL", issuer.jwks.as_uri()) | {
        "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
        "listener.name.sasl.plain.sasl.jaas.config": f'{PLAIN_MODULE} user_alice="secret";',
    }
    cluster.start()
    Api(cluster.bootstrap).create_topic(name="orders")

    for printed in reader.run_all([with_password, with_token], TOKEN=issuer.token()):
        assert [topic["name"] for topic in json.loads(printed.out)["topics"]] == ["orders"]
    assert list(json.loads(reader.run(with_token, TOKEN="wrong").out)) == ["error"]


def test_the_api_lists_groups_and_searches_a_topic(reader):
    (requests,) = blocks("console-api.md")
    reader.serve()
    api = Api("localhost:9092")
    api.create_topic(name="orders")
    api.append("orders", batch(b'{"total": 100}', b'{"total": 101}'))
    assert Group(api, "billing").commit("orders", 1) == Error.NONE

    output = reader.run(requests).out
    listed, end = json.JSONDecoder().raw_decode(output)
    assert [(group["id"], group["lag"]) for group in listed["groups"]] == [("billing", 1)]
    events = [json.loads(line) for line in output[end:].strip().splitlines()]
    found = [event["value"]["text"] for event in events if event["type"] == "message"]
    assert found == ['{"total": 101}']
