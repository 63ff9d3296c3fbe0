"""How the native tools find a cluster, log in, and say what is wrong."""

import pytest

from harness.broker import klamm_binary
from harness.ports import Port
from harness.process import run
from support.credentials import Authority
from support.secured import PLAIN_MODULE, SCRAM_MODULE, listen

SECRET = "Sesame1234"


def test_every_link_runs_its_tool_and_so_does_a_subcommand(native, bootstrap, topic):
    for link in native.directory.iterdir():
        assert f"Usage: {link.name} " in native(link.name, "--help").ok()
    assert topic in run([klamm_binary(), "topics", "--list", f"--bootstrap-server={bootstrap}"])


def test_what_is_not_supported_is_named(native, bootstrap, topic):
    target = ["--bootstrap-server", bootstrap, "--topic", topic]
    for script, *arguments in [
        ("kafka-console-producer", "--line-reader", "Mine"),
        ("kafka-console-consumer", "--formatter", "Mine"),
        ("kafka-configs", "--bootstrap-controller", bootstrap),
    ]:
        ran = native(script, *target, *arguments)
        assert (ran.status, ran.out) == (1, "") and arguments[0] in ran.err
    ran = native("kafka-console-producer", *target, "--producer-property", f"my.key={SECRET}")
    assert ran.status == 0 and "my.key" in ran.err and SECRET not in ran.err


@pytest.mark.parametrize(
    "arguments",
    [
        [f"SCRAM-SHA-256=[pasword={SECRET}]"],
        [f"SCRAM-SHA-256=[iterations={SECRET},password=x]"],
        [f"SCRAM-SHA-256=[password=open,{SECRET}"],
        [f"SCRAM-SHA-256=password=open,{SECRET}"],
        [f"SCRAM-SHA-1=[password={SECRET}]"],
        ["SCRAM-SHA-256=[password=open", f"{SECRET}]"],
    ],
)
def test_a_mistyped_credential_is_refused_and_not_shown(native, bootstrap, arguments):
    target = ["--bootstrap-server", bootstrap, "--alter", "--user", "nobody"]
    ran = native("kafka-configs", *target, "--add-config", *arguments)
    assert ran.status == 1 and ran.err and SECRET not in ran.out + ran.err


@pytest.mark.parametrize("flags", ["--entity-type users --entity-name", "--client"])
def test_an_empty_name_is_not_taken_for_the_default(native, bootstrap, flags):
    target = ["--bootstrap-server", bootstrap, "--alter", *flags.split(), ""]
    ran = native("kafka-configs", *target, "--delete-config", "producer_byte_rate")
    assert ran.status == 1 and "cannot be empty" in ran.err


def test_health_checks_tell_a_serving_broker_from_none(native, bootstrap, tmp_path):
    nobody = Port()
    native("cub", "kafka-ready", "-b", f"{nobody.address},PLAINTEXT://{bootstrap}", 1, 60).ok()
    assert native("cub", "kafka-ready", "-b", bootstrap, 2, 1).status == 1
    (brief := tmp_path / "brief").write_text("default.api.timeout.ms = 100 \r\n")
    for script, *arguments in [
        ("kafka-broker-api-versions",),
        ("kafka-topics", "--list"),
        ("kafka-cluster", "cluster-id"),
    ]:
        ran = native(
            script, *arguments, "--bootstrap-server", nobody.address, "--command-config", brief
        )
        assert ran.status == 1 and nobody.address in ran.err


def test_command_config_gives_tls_and_sasl(native, new_cluster, tmp_path):
    cluster, authority = new_cluster(), Authority(tmp_path / "ca")
    (broker,) = cluster.brokers
    addresses = listen(broker, SSL="SSL", SASL_SSL="SASL_SSL")
    trust = {"ssl.truststore.type": "PEM", "ssl.truststore.location": authority.certificate}

    def identity(name):
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": authority.issue(name, f"/CN={name}"),
        }

    broker.settings |= trust | identity("broker")
    broker.settings |= {
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{PLAIN_MODULE} user_bob="{SECRET}";',
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{SCRAM_MODULE};",
    }
    cluster.start()
    credential = ["--user", "alice", "--add-config", f"SCRAM-SHA-512=[password={SECRET}]"]
    native("kafka-configs", "--bootstrap-server", broker.address, "--alter", *credential).ok()

    def ask(protocol, settings, **options):
        settings = {"security.protocol": protocol.lower()} | settings
        (file := tmp_path / "client").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        target = ["--bootstrap-server", addresses[protocol], "--command-config", file]
        ran = native("kafka-cluster", "cluster-id", *target, **options)
        assert SECRET not in ran.out + ran.err
        return ran

    def scram(password):
        module = f'{SCRAM_MODULE} username="alice" password="{password}";'
        return {"sasl.mechanism": "SCRAM-SHA-512", "sasl.jaas.config": module}

    ask("SSL", trust | identity("carol")).ok()
    ask("SASL_SSL", trust | scram(SECRET)).ok()
    (jaas := tmp_path / "jaas").write_text(
        f'KafkaClient {{ {PLAIN_MODULE} username="bob" password="{SECRET}"; }};'
    )
    variables = {"KAFKA_OPTS": f"-Djava.security.auth.login.config={jaas}"}
    ask("SASL_SSL", trust | {"sasl.mechanism": "PLAIN"}, variables=variables).ok()
    stranger = {"ssl.truststore.location": Authority(tmp_path / "other").certificate}
    for settings, cause in [
        (trust | scram(f"not{SECRET}"), "cannot log in"),
        (trust | stranger | scram(SECRET), "TLS failed"),
        (trust | scram(f'"{SECRET}'), "sasl.jaas.config"),
        (trust | {"sasl.mechanism": "PLAIN"}, "KafkaClient"),
    ]:
        ran = ask("SASL_SSL", settings)
        assert ran.status == 1 and cause in ran.err
    ran = ask("SSL", {"security.protocol": "PLAINTEXT", "default.api.timeout.ms": 1000})
    assert ran.status == 1 and "security.protocol" in ran.err
