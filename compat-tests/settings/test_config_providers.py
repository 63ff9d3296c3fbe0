"""Kafka's config providers fill in the settings file, and nothing that a client sends."""

import pytest

from harness.wire import Connection
from support.api import BROKER_RESOURCE, TOPIC_RESOURCE, Api, Error, unique
from support.secured import PLAIN_MODULE, authenticate, handshake, listen
from support.startup import refusal
from support.stored import try_storing

pytestmark = pytest.mark.klamm_only("reads Klamm's messages")

PACKAGE = "org.apache.kafka.common.config.provider"
PROVIDERS = {
    "config.providers": "file,dir,env",
    "config.providers.file.class": f"{PACKAGE}.FileConfigProvider",
    "config.providers.dir.class": f"{PACKAGE}.DirectoryConfigProvider",
    "config.providers.env.class": f"{PACKAGE}.EnvVarConfigProvider",
}


@pytest.fixture
def secrets(tmp_path):
    directory = tmp_path / "secrets"
    directory.mkdir()
    (directory / "all.properties").write_bytes(b"ann = in-a-file\r\nhours=4321\r\n")
    (directory / "bob").write_text("in-a-directory")
    return directory


@pytest.fixture
def broker(new_cluster):
    (broker,) = new_cluster(settings=PROVIDERS).brokers
    broker.wrapper = ["env", "CAT=in-a-variable"]
    return broker


def test_each_provider_fills_in_a_value_that_is_never_shown(broker, secrets):
    address = listen(broker, SASL="SASL_PLAINTEXT")["SASL"]
    file = f"file:{secrets}/all.properties"
    accounts = (
        f'user_ann="${{{file}:ann}}" user_bob="${{dir:{secrets}:bob}}" user_cat="${{env:CAT}}"'
    )
    broker.settings |= {
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl.plain.sasl.jaas.config": f"{PLAIN_MODULE} {accounts};",
        "log.retention.hours": f"${{{file}:hours}}",
        "broker.rack": f"${{{file}:ann}}",
    }
    broker.start()

    for user, password in (("ann", "file"), ("bob", "directory"), ("cat", "variable")):
        with Connection(address) as connection:
            handshake(connection, "PLAIN")
            assert not authenticate(connection, f"\0{user}\0in-a-{password}").error_code
    described = Api(broker.address).configs(BROKER_RESOURCE, "1")
    hours = described["log.retention.hours"]
    assert hours.is_sensitive and hours.value is None
    assert "in-a-" not in str(described) + broker.output()


def test_a_reference_that_finds_nothing_or_is_not_allowed_stops_start_up(broker, secrets):
    broker.settings |= {
        "config.providers.dir.param.allowed.paths": secrets,
        "config.providers.env.param.allowlist.pattern": "KLAMM_.*",
    }
    for reference, reason in (
        (f"file:{secrets}/all.properties:nobody", "lacks that key"),
        (f"dir:{secrets}/..:bob", "outside allowed.paths"),
        (f"dir:{secrets}:../secrets/bob", "no such file"),
        ("env:CAT", "allowlist.pattern"),
        ("env:KLAMM_UNSET", "not set"),
    ):
        broker.settings["broker.rack"] = f"${{{reference}}}"
        message = refusal(broker)
        assert "broker.rack" in message and reason in message


def test_a_provided_value_that_is_wrong_is_not_in_the_message(broker):
    broker.settings["num.partitions"] = "${env:CAT}"

    message = refusal(broker)

    assert "num.partitions" in message and "in-a-variable" not in broker.output()


def test_what_a_client_sends_is_never_resolved(broker, secrets):
    broker.start()
    api, reference = Api(broker.address), f"${{file:{secrets}/all.properties:hours}}"

    results = [
        try_storing(api, {"log.retention.ms": reference}),
        try_storing(api, {"some.plug.in": reference}),
        try_storing(api, {"config.providers": "env"}),
        try_storing(api, {"retention.ms": reference}, api.create_topic(), TOPIC_RESOURCE),
        api.request_topic(unique("provided"), config={"retention.ms": reference}),
    ]

    assert Error.NONE not in [result.error_code for result in results]
    assert "4321" not in str(results).replace(str(secrets), "")
