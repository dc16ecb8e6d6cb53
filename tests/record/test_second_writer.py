"""Deleted locks, restored backups and file systems that lack a call."""

import errno
import fcntl
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.desk.held import hold
from engine.errors import InputError
from engine.record import events as ev
from engine.record.journal import JOURNAL, encode
from engine.record.lock import LOCK, Lock, LostError


def result(name):
    return ev.Received(name, name, None, 1.0, "readings.npz", 3)


def names(state):
    return [purchase.name for purchase in state.results]


def test_a_record_that_was_not_read_is_never_overwritten(bare_run):
    first, second = bare_run.journal(), bare_run.journal()
    second.append(result("a"))
    with pytest.raises(LostError, match="another process has written"):
        first.append(ev.Paused())
    assert names(bare_run.state()) == ["a"]


def test_a_record_that_is_still_being_written_is_not_taken_for_a_torn_one(bare_run):
    journal, line = bare_run.journal(), encode(result("a"), 2)
    with (bare_run.path / JOURNAL).open("ab", buffering=0) as file:
        file.write(line[:30])
        with pytest.raises(LostError):
            journal.append(ev.Paused())
        file.write(line[30:])
    assert names(bare_run.state()) == ["a"]


def test_a_backup_that_arrives_within_an_append_is_left_sound(bare_run, monkeypatch):
    file, journal, write = bare_run.path / JOURNAL, bare_run.journal(), os.write
    backup = file.read_bytes()
    journal.append(result("a"))

    def restore_and_write(descriptor, content):
        file.write_bytes(backup)
        return write(descriptor, content)

    monkeypatch.setattr(os, "write", restore_and_write)
    with pytest.raises(LostError, match="replaced"):
        journal.append(result("b"))
    assert file.read_bytes() == backup


def test_of_writers_that_race_each_is_kept_or_refused(bare_run):
    def write(number):
        with suppress(LostError):
            bare_run.journal().append(result(str(number)))
            return str(number)

    with ThreadPoolExecutor(6) as threads:
        acknowledged = set(threads.map(write, range(60))) - {None}
    assert acknowledged and set(names(bare_run.state())) == acknowledged


steps = st.tuples(
    st.sampled_from(["append", "append", "reopen", "back up", "copy", "unpack"]), st.integers(0, 1)
)


@given(st.lists(steps, max_size=14))
def test_whatever_two_writers_and_a_backup_do_the_journal_holds_what_was_acknowledged(make_bare_run, story):
    run = make_bare_run()
    file, writers, follower = run.path / JOURNAL, [run.journal(), run.journal()], run.journal()
    expected, backup = [], (file.read_bytes(), [])
    for number, (step, who) in enumerate(story):
        if step == "append":
            is_up_to_date = names(writers[who].state) == expected
            try:
                writers[who].append(result(str(number)))
                expected = [*expected, str(number)]
            except LostError:
                assert not is_up_to_date
        elif step == "reopen":
            writers[who] = run.journal()
        elif step == "back up":
            backup = file.read_bytes(), expected
        else:
            if step == "unpack":
                file.unlink()
            file.write_bytes(backup[0])
            expected = backup[1]
        follower.catch_up()
        assert names(run.state()) == names(follower.state) == expected


@pytest.mark.parametrize(
    "mishap, cause",
    [
        (lambda path: (path / LOCK).unlink(), "lost its lock.*deleted"),
        (lambda path: (path / LOCK).write_bytes(b""), "lost its lock.*overwritten"),
        (lambda path: (path / JOURNAL).unlink(), "lost its journal.*deleted"),
        (lambda path: (path / JOURNAL).write_bytes(b""), "lost its journal.*replaced"),
    ],
)
def test_a_holder_that_has_lost_a_file_says_which_and_writes_no_more(bare_run, mishap, cause):
    with hold(bare_run) as held:
        mishap(bare_run.path)
        before = {file: file.read_bytes() for file in bare_run.path.iterdir()}
        with pytest.raises(LostError, match=cause):
            held.record(ev.Paused())
        assert held.leaving and before == {file: file.read_bytes() for file in bare_run.path.iterdir()}


def test_a_holder_that_was_overwritten_leaves_its_successors_signature(bare_run):
    lock, other = Lock(bare_run.folder), b'{"host": "node17", "pid": 7, "socket": "s"}'
    (bare_run.path / LOCK).write_bytes(other)
    lock.release()
    assert bare_run.engine().host == "node17"


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP])
def test_without_flock_a_run_is_read_and_writing_is_refused_with_the_cause(bare_run, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    (bare_run.path / LOCK).touch()
    monkeypatch.setattr(fcntl, "flock", flock)
    assert bare_run.snapshot().state.budget == 100
    with pytest.raises(InputError, match="file system without locks"):
        Lock(bare_run.folder)


def test_a_directory_that_cannot_be_synced_is_written_but_one_that_fails_is_not(bare_run, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)
    code = errno.EINVAL
    assert bare_run.advice(bare_run.store_json([1])) == [1]
    code = errno.EIO
    with pytest.raises(OSError, match="Input/output"):
        bare_run.store_json([2])
