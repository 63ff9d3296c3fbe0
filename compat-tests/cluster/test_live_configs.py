"""kafka-configs, sent to one broker and obeyed by all."""

from harness.java import tool
from support.api import Error
from support.batches import batch


def test_a_size_limit_takes_effect_on_every_broker_at_each_level(site):
    topic = site.create_topic()

    def configs(*arguments):
        return tool("kafka-configs", "--bootstrap-server", site.api.address, *arguments)

    def expect_accepted_by(*brokers):
        def obeys(api):
            (broker,) = [each for each in site.cluster.brokers if each.address == api.address]
            verdict = api.produce(topic, batch(b"x" * 2000), partition=broker.id - 1).error_code
            return verdict == (Error.NONE if broker.id in brokers else Error.MESSAGE_TOO_LARGE)

        site.wait_everywhere(f"only {brokers} to accept a large record", obeys)

    expect_accepted_by(1, 2, 3)
    configs("--broker-defaults", "--alter", "--add-config", "message.max.bytes=1000")
    expect_accepted_by()
    configs("--broker", "2", "--alter", "--add-config", "message.max.bytes=3000")
    expect_accepted_by(2)
    configs("--topic", topic, "--alter", "--add-config", "max.message.bytes=4000")
    expect_accepted_by(1, 2, 3)

    assert (
        "max.message.bytes=4000 sensitive=false synonyms={"
        "DYNAMIC_TOPIC_CONFIG:max.message.bytes=4000, "
    ) in configs("--topic", topic, "--describe")

    configs("--topic", topic, "--alter", "--delete-config", "max.message.bytes")
    expect_accepted_by(2)
