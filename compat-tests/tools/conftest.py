import json
from pathlib import Path

import pytest

from support.api import unique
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


@pytest.fixture
def json_file(tmp_path):
    """Writes a file for each side of a comparison, and returns their path with `@` in it."""

    def write(both, content):
        path = tmp_path / f"{unique('file')}-@.json"
        for name in both.sides:
            text = content if isinstance(content, str) else json.dumps(content)
            Path(str(path).replace("@", name)).write_text(text.replace("@", name))
        return path

    return write
