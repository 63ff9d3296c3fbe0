import random

import pytest

pytest.register_assert_rewrite("chaos")


def pytest_addoption(parser):
    parser.addoption("--minutes", type=float, default=30, help="how long faults keep coming")
    parser.addoption("--seed", type=int, default=random.randrange(10**6), help="chooses them")
