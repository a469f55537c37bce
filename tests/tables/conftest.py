from pathlib import Path

import pytest


@pytest.fixture
def write():
    """Save text as it stands, without translating its line ends, and return the file's name."""

    def save(text, name="a.csv"):
        Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
        return name

    return save
