import io
import shlex

import pytest
from gramfield.cli import main


@pytest.fixture
def run(capsys, monkeypatch):
    """Run a command in this process, with `pipe` as its standard input, and return its output."""

    def run(command, status=0, pipe=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(pipe.encode())))
        found = main(shlex.split(command))
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run
