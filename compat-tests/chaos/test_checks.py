"""The checks of scripts/chaos reject the histories that they are there to find."""

import pytest

from chaos.footprint import check_level
from chaos.leaders import Claims
from chaos.transfers import check_producer


@pytest.mark.parametrize(
    ("read", "offset", "complaint"),
    [
        ([[1, 3], [1]], 3, "only some partitions"),
        ([[1, 1, 3]] * 2, 3, "duplicated"),
        ([[3]] * 2, 3, "is lost"),
        ([[1, 2, 3]] * 2, 3, "aborted transaction was read"),
        ([[1, 3]] * 2, 1, "offsets were not committed"),
    ],
)
def test_a_broken_transaction_is_found(read, offset, complaint):
    # The first was committed, the second aborted, and the third's outcome never came.
    with pytest.raises(AssertionError, match=complaint):
        check_producer(read, attempted={1, 3}, confirmed={1}, committed_offset=offset)


def test_two_leaders_in_one_epoch_are_found():
    claims = Claims()
    claims.add(broker_id=1, epoch=5, watermark=10, floor=0)
    with pytest.raises(AssertionError, match="both led"):
        claims.add(broker_id=2, epoch=5, watermark=10, floor=10)


def test_only_a_deposed_leader_may_show_a_lower_watermark():
    claims = Claims()
    claims.add(broker_id=1, epoch=5, watermark=10, floor=0)
    claims.add(broker_id=2, epoch=4, watermark=7, floor=claims.floor(4))
    with pytest.raises(AssertionError, match="fell from 10 to 9"):
        claims.add(broker_id=3, epoch=6, watermark=9, floor=claims.floor(6))


def test_a_slow_leak_is_found_and_warming_up_is_not():
    assert check_level("descriptors", [10, 20, 30] + [40] * 97).startswith("40.0 then 40.0")
    with pytest.raises(AssertionError, match="grew"):
        check_level("descriptors", [40 + count // 2 for count in range(100)])
