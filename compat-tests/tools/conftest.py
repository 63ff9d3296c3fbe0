import pytest

from support.tools import Comparison, JavaTools, NativeTools


@pytest.fixture(scope="session")
def java():
    tools = JavaTools()
    yield tools
    tools.close()


@pytest.fixture
def native(tmp_path):
    return NativeTools(tmp_path)


@pytest.fixture
def both(java, native, bootstrap):
    return Comparison(java, native, bootstrap)
