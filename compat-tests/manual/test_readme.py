"""The commands of README.md."""

from support.reader import MARKS, blocks, reader_fixture  # noqa: F401

pytestmark = MARKS


def test_kcat_writes_and_reads_a_message(reader):
    (commands,) = blocks("../README.md", "Try it")
    reader.serve()
    assert reader.run(commands).out == "hello\n"
