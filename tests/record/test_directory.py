import csv
import json
import os

import numpy as np
import pytest

from engine.errors import InputError
from engine.link.client import send
from engine.link.protocol import Resume
from engine.record import events as ev
from engine.record.changes import check_settings
from engine.record.lock import LOCK, BusyError, Lock
from engine.record.result import write_version_space
from engine.record.run import MARKER, RunDirectory


def test_a_newer_format_is_refused_untouched(bare_run):
    (bare_run.path / MARKER).write_text('{"format": 3}')
    before = {file: file.read_bytes() for file in bare_run.path.iterdir()}
    with pytest.raises(InputError, match="format 3, from a newer"):
        RunDirectory(bare_run.path)
    assert before == {file: file.read_bytes() for file in bare_run.path.iterdir()}


def test_a_changed_stored_file_is_reported(bare_run):
    name = bare_run.store_arrays({"x": np.arange(3.0)})
    assert bare_run.arrays(name)["x"].tolist() == [0, 1, 2]
    with (bare_run.path / "store" / name).open("ab") as file:
        file.write(b" ")
    with pytest.raises(InputError, match="is damaged"):
        bare_run.arrays(name)


def test_the_version_space_reads_back_exactly(bare_run):
    members = np.array([[1e-300, -0.1, 3.0], [1e22, 1 / 3, 0.0]])
    write_version_space(bare_run, ["a", "s[x@1,2]", "c"], members)
    header, *rows = csv.reader((bare_run.path / "version_space.csv").read_text().splitlines())
    assert (header, np.array(rows, float).tolist()) == (["a", "s[x@1,2]", "c"], members.tolist())


def test_stored_pickles_are_not_loaded(bare_run, tmp_path):
    np.savez(tmp_path / "objects.npz", x=np.array([{}], object))
    name = bare_run._store((tmp_path / "objects.npz").read_bytes(), "npz")
    with pytest.raises(InputError, match="not a file of plain arrays"):
        bare_run.arrays(name)


def test_no_name_or_link_leads_out_of_a_run(bare_run, tmp_path):
    mine, folder = tmp_path / "mine", bare_run.folder
    mine.write_text("private")
    for name, target in {"file": mine, "folder": tmp_path, LOCK: mine, "campaign/model": mine}.items():
        (bare_run.path / name).parent.mkdir(exist_ok=True)
        (bare_run.path / name).symlink_to(target)
    os.mkfifo(bare_run.path / "pipe")
    for name in ("file", "folder/mine", "pipe", str(mine), os.path.relpath(mine, bare_run.path)):
        with pytest.raises(InputError):
            folder.read(name)
    for attempt in (
        lambda: folder.write("folder/mine", b""),
        lambda: folder.subfolder("campaign"),
        lambda: Lock(folder),
    ):
        with pytest.raises(InputError):
            attempt()
    folder.write("file", b"replaces the link")
    assert mine.read_text() == "private"


def test_an_open_run_may_be_moved(bare_run, tmp_path):
    journal = bare_run.journal()
    bare_run.path.rename(tmp_path / "moved")
    journal.append(ev.Paused())
    assert RunDirectory(tmp_path / "moved").state().paused
    bare_run.folder.write("campaign/model", b"ours")
    assert (bare_run.folder.subfolder("campaign") / "model").read_text() == "ours"


def test_one_holder_at_a_time_and_a_run_with_work_but_no_engine_is_interrupted(bare_run):
    lock = Lock(bare_run.folder)
    lock.sign("socket")
    assert (bare_run.snapshot().status, bare_run.engine().pid) == ("fitting", os.getpid())
    with pytest.raises(BusyError, match=f"pid {os.getpid()}"):
        Lock(bare_run.folder)
    lock.release()
    assert (bare_run.snapshot().status, bare_run.engine()) == ("interrupted", None)


def test_an_engine_on_another_host_is_named_until_it_falls_silent(bare_run):
    (bare_run.path / LOCK).write_text(json.dumps({"host": "node17", "pid": 7, "socket": "s"}))
    with pytest.raises(InputError, match=r"node17 \(pid 7\). Log in there"):
        send(bare_run, Resume())
    with pytest.raises(BusyError, match="node17"):
        Lock(bare_run.folder)
    os.utime(bare_run.path / LOCK, (1, 1))
    assert bare_run.snapshot().status == "interrupted"
    Lock(bare_run.folder).release()


def test_another_users_run_is_read_but_not_steered(bare_run, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert bare_run.snapshot().state.budget == 100
    for attempt in (lambda: send(bare_run, Resume()), lambda: Lock(bare_run.folder)):
        with pytest.raises(InputError, match="another user"):
            attempt()
    assert not (bare_run.path / LOCK).exists()


def test_settings_are_read_as_people_type_them():
    typed = {
        "Step-Budget": " 1e3",
        "walks": "2e4",
        "approve": "ON",
        "version_space": "auto",
        "policy": "Greedy",
    }
    assert check_settings(typed | {"seed": np.int64(2**60 + 1)}) == {
        "step_budget": 1000.0,
        "walks": 20_000,
        "approve": True,
        "version_space": None,
        "policy": "greedy",
        "seed": 2**60 + 1,
    }


@pytest.mark.parametrize(
    "name, value",
    [("horizon", v) for v in ("0", "1.5", "nan", "inf", "two", "", None, True, 10**9)]
    + [("threshold", 1), ("step_budget", -1), ("step_budget", "nan"), ("approve", "maybe"), ("reward", "x")],
)
def test_a_bad_setting_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=f"{name} must be"):
        check_settings({name: value})
