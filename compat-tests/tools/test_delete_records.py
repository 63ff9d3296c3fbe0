"""kafka-delete-records, beside Kafka's."""

import json

from support.batches import batch

EARLIEST = -2


def offsets(*before):
    entries = [{"topic": "@", "partition": n, "offset": it} for n, it in enumerate(before)]
    return {"partitions": entries, "version": 1}


def test_records_are_deleted_up_to_an_offset(both, api, json_file):
    for name in both.sides:
        api.create_topic(3, name=name)
        for partition in range(3):
            api.append(name, batch(b"a", b"b", b"c"), partition=partition)
    delete = "delete-records --offset-json-file"

    deleted = both(f"{delete} {json_file(both, offsets(2, -1, 9))}", ordered=False)

    assert "partition: @-0\tlow_watermark: 2\n" in deleted
    assert "OffsetOutOfRangeException" in deleted
    for content, named in [
        ({"partitions": offsets(3)["partitions"] * 2}, "twice"),
        ({"partitions": [{"topic": "@", "partition": 0}]}, "offset"),
        ("", "line 1"),
    ]:
        assert named in both.fail(f"{delete} {json_file(both, content)}")
    assert [api.offset(both.our_name, EARLIEST, n).offset for n in range(3)] == [2, 3, 0]


def test_a_file_may_be_saved_as_windows_saves_it(native, api, topic, tmp_path):
    api.append(topic, batch(b"a", b"b", b"c"))
    for offset, encoding in [(1, "utf-8-sig"), (2, "utf-16")]:
        text = json.dumps(offsets(offset), indent=2).replace("@", f" {topic} ")
        (file := tmp_path / "offsets.json").write_text(text, encoding, newline="\r\n")
        native(
            "kafka-delete-records", "--bootstrap-server", api.address, "--offset-json-file", file
        ).ok()
        assert api.offset(topic, EARLIEST).offset == offset


def test_an_illegal_name_stops_the_whole_file(both, api, topic, json_file):
    api.append(topic, batch(b"kept"))
    entries = [{"topic": name, "partition": 0, "offset": 1} for name in (topic, "two words")]
    refused = both.ours(
        f"delete-records --offset-json-file {json_file(both, {'partitions': entries})}"
    )
    assert refused.status == 1 and '"two words" cannot be' in refused.err
    assert api.offset(topic, EARLIEST).offset == 0
