"""Bitnami's init scripts, wurstmeister's, and the steps that commands add to Confluent's."""

import pytest

from support.container_clients import login

SCRIPTS = "/docker-entrypoint-initdb.d"
BITNAMI = {"KAFKA_CFG_LISTENERS": "PLAINTEXT://:9092", "KAFKA_CFG_NUM_PARTITIONS": "2"}


def test_bitnamis_scripts_run_once_in_order_and_not_as_root(container):
    image = container(BITNAMI).lay_out()
    image.write(f"{SCRIPTS}/2 second.sh", 'echo "sourced $(id -u)" >>/bitnami/kafka/ran')
    image.write(f"{SCRIPTS}/1.sh", "#!/bin/sh\necho executed >>/bitnami/kafka/ran")
    image.write(f"{SCRIPTS}/notes.txt", "false")
    image.path(f"{SCRIPTS}/1.sh").chmod(0o755)
    image.variables["KAFKA_CFG_LOG_DIRS"] = "/bitnami/kafka/data"

    image.start().stop()
    image.start()

    assert image.path("/bitnami/kafka/ran").read_text() == "executed\nsourced 1001\n"


def test_bitnamis_scripts_edit_the_settings_at_every_start(container):
    image = container(BITNAMI).lay_out()
    settings = "/opt/bitnami/kafka/config/server.properties"
    image.write(f"{SCRIPTS}/edit.sh", f"sed -i 's|PLAINTEXT://:9092|PLAINTEXT://:9094|' {settings}")

    image.start().stop()

    assert image.start().metadata("localhost:9094")["brokers"][0]["name"] == "kafka:9094"
    assert not image.path(settings).exists()


@pytest.mark.parametrize("script", ["false\necho later", "export KAFKA_OPTS=-Dlost=1"])
def test_a_script_that_fails_or_would_have_no_effect_stops_every_start(container, script):
    image = container(BITNAMI).lay_out()
    image.write(f"{SCRIPTS}/secure.sh", script)

    for _ in range(2):
        assert f"{SCRIPTS}/secure.sh has failed" in image.refusal()
    assert "later" not in image.output()


def test_wurstmeisters_script_adds_a_setting(container):
    script = "echo num.partitions=3 >>$KAFKA_HOME/config/server.properties"
    image = container(CUSTOM_INIT_SCRIPT=script).lay_out().start()

    image.produce(["one"])

    assert image.partitions() == {"events": [1, 1, 1]}


def test_a_step_that_is_added_to_confluents_script_formats_the_volume(container):
    image = container(
        KAFKA_NODE_ID="1",
        KAFKA_PROCESS_ROLES="broker,controller",
        KAFKA_CONTROLLER_QUORUM_VOTERS="1@localhost:9093",
        KAFKA_LISTENERS="PLAINTEXT://:9091,SASL_PLAINTEXT://:9092,CONTROLLER://:9093",
        KAFKA_SASL_ENABLED_MECHANISMS="SCRAM-SHA-256",
    ).lay_out()
    step = (
        "kafka-storage format -t a2xhbW0tY29udGFpbmVycw -c /etc/kafka/kafka.properties "
        "--add-scram SCRAM-SHA-256=[name=alice,password=alice-secret]"
    )
    scripts = "/etc/confluent/docker"

    image.launch_command("bash", "-c", f"echo '{step}' >>{scripts}/configure; exec {scripts}/run")

    assert image.wait_serving().metadata("kafka:9092", login("SCRAM-SHA-256"))["brokers"]
    assert image.uid() == 1000
