import json
import socket
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import InputError
from engine.limits import MESSAGE_BYTES
from engine.link import protocol as asks
from engine.link.address import is_genuine, new_address
from engine.link.protocol import EngineError, Reply, answer, hello, read_answer, read_hello
from engine.record.folder import Folder
from engine.record.lock import LOCK

text, amount = st.text(st.characters(), max_size=20), st.floats(allow_nan=False)
requests = st.one_of(
    st.builds(asks.Submit, text, text, st.booleans(), st.dictionaries(text, text), st.none() | amount, text),
    st.builds(asks.Approve, text, st.none() | text),
    st.builds(asks.Set, st.dictionaries(text, text | st.integers(), max_size=3)),
    st.builds(asks.Budget, amount | st.integers()),
    st.sampled_from([asks.Pause(), asks.Stop(), None]),
)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | amount | text,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(text, inner, max_size=2),
    max_leaves=4,
)


@given(requests)
def test_a_request_is_one_line_that_reads_back(request_):
    line = hello(request_)
    assert line.count(b"\n") == 1
    assert read_hello(line) == request_


@given(st.binary(max_size=50) | anything.map(lambda value: json.dumps(value).encode()))
def test_nonsense_is_refused(line):
    with pytest.raises(InputError):
        read_hello(line)


@given(anything, anything)
def test_a_field_of_the_wrong_type_never_gets_through(proposal, reason):
    line = json.dumps({"eden": 2, "request": "Reject", "fields": {"proposal": proposal, "reason": reason}})
    found = None
    with suppress(InputError):
        found = read_hello(line.encode())
    assert (found is not None) == (isinstance(proposal, str) and isinstance(reason, str))


def test_another_version_deep_nesting_and_oversize_are_refused():
    with pytest.raises(InputError, match="speaks protocol 2"):
        read_hello(b'{"eden": 3, "follow": true}')
    with pytest.raises(InputError):
        read_hello(b"[" * 100_000)
    with pytest.raises(InputError, match="over the limit"):
        hello(asks.Reject("p1", "x" * MESSAGE_BYTES))


def test_answers_keep_their_kind():
    assert read_answer(answer(Reply("done", ["mind"]))) == Reply("done", ["mind"])
    with pytest.raises(InputError, match="no"):
        read_answer(answer(InputError("no")))
    for line in (answer(OSError("disk")), b"", answer(Reply("cut"))[:-1]):
        with pytest.raises(EngineError):
            read_answer(line)


def test_only_the_runs_own_socket_in_a_private_directory_is_genuine(tmp_path):
    folders = []
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / LOCK).touch()
        folders.append(Folder(tmp_path / name))
    address = new_address(folders[0])
    assert is_genuine(address, folders[0])
    assert not is_genuine(address, folders[1])
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o755)
    assert not is_genuine(tmp_path / "open" / address.name, folders[0])


def test_a_long_temporary_path_still_gives_an_address_that_binds(tmp_path, monkeypatch):
    (tmp_path / LOCK).touch()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / ("long" * 30)))
    address = new_address(Folder(tmp_path))
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
    assert address.is_socket()
    address.unlink()
