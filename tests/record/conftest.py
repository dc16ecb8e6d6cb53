import json

import pytest

from engine.record.events import Started
from engine.record.journal import JOURNAL, encode
from engine.record.run import FORMAT, MARKER, RunDirectory


@pytest.fixture(scope="session")
def make_bare_run(tmp_path_factory):
    """A run with a journal and no campaign."""

    def make():
        path = tmp_path_factory.mktemp("run")
        (path / MARKER).write_text(json.dumps({"format": FORMAT}))
        (path / JOURNAL).write_bytes(encode(Started("T", "f", "campaign", "m", 100.0, {"seed": 1}, False), 1))
        return RunDirectory(path)

    return make


@pytest.fixture
def bare_run(make_bare_run):
    return make_bare_run()
