import fcntl
import os
import signal
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from engine.errors import WorkerError
from engine.workers import process
from engine.workers.executor import InProcess
from engine.workers.local import LocalPool
from engine.workers.pool import open_executor
from engine.workers.shared import Registry
from tests.clusters import is_gone, wait_until
from tests.workers import tasks

SCRIPT_HEAD = """
import os, sys, threading
from engine.workers.local import LocalPool
from tests.workers import tasks
"""


@pytest.fixture
def pool():
    with closing(LocalPool(2)) as pool:
        yield pool


def pids(pool):
    return [pid for pid, _ in pool.map(tasks.whereabouts, (), range(pool.workers))]


def script(folder, body):
    (folder / "script.py").write_text(SCRIPT_HEAD + body)
    return [sys.executable, "-P", folder / "script.py"]


def test_task_k_goes_to_worker_k_and_closing_leaves_no_process():
    with closing(LocalPool(2)) as pool:
        first = pids(pool)
        assert len({os.getpid(), *first}) == 3
        assert pids(pool) == first
        pool.pause()
    assert all(map(is_gone, first))


def test_one_worker_needs_no_process_and_has_one_blas_thread():
    with open_executor(1) as pool:
        assert pids(pool) == [os.getpid()]
        assert pool.map(tasks.blas_threads, (), [0]) == [{1}]


def test_the_number_of_workers_may_change_between_maps(pool):
    before = pids(pool)
    pool.workers = 3
    more = pids(pool)
    assert more[:2] == before and len(set(more)) == 3
    pool.workers = 1
    assert pids(pool) == [os.getpid()]
    assert all(map(is_gone, more))


def test_large_arrays_arrive_whole_and_a_worker_that_writes_changes_only_its_own(pool):
    rng = np.random.default_rng(0)
    arrays = [
        rng.random(50_001, np.float32).repeat(3),
        rng.random(3),
        np.asfortranarray(rng.random((300, 400))),
    ]
    for copies in pool.map(tasks.copy_and_clear, (arrays,), range(2)):
        assert all(map(np.array_equal, copies, arrays))
    assert all(each.all() for each in arrays)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a process's private memory")
def test_workers_hold_no_copy_of_a_large_array(pool):
    table = tasks.Table(10_000_000)
    before = pool.map(tasks.private_bytes_after_reading, (tasks.Table(),), range(2))
    after = pool.map(tasks.private_bytes_after_reading, (table,), range(2))
    assert max(np.subtract(after, before)) < table.values.nbytes / 10


def test_workers_have_one_blas_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    with closing(LocalPool(2)) as pool:
        assert pool.map(tasks.blas_threads, (), [0]) == [{1}]


def test_a_killed_workers_task_is_redone(pool, tmp_path):
    job = (tasks.die_once, (tmp_path, tasks.Table(1000)), range(6))
    answers = pool.map(*job)
    assert (tmp_path / "died").exists()
    assert answers == InProcess().map(*job)


def test_a_worker_killed_while_idle_is_replaced(pool):
    victim, other = pids(pool)
    os.kill(victim, signal.SIGKILL)
    replacement, same = pids(pool)
    assert replacement != victim
    assert same == other


def test_a_task_that_kills_every_worker_ends_in_a_message(pool, monkeypatch):
    monkeypatch.setattr(process, "ATTEMPTS", 2)
    with pytest.raises(WorkerError, match=r"died 2 times.*memory"):
        pool.map(tasks.die, (), [0])
    assert pool.map(tasks.refuse, (), [0, 1]) == [0, 1]


def test_workers_ignore_ctrl_c(pool):
    before = pids(pool)
    os.kill(before[0], signal.SIGINT)
    assert pids(pool) == before


def test_workers_inherit_no_lock(tmp_path):
    held = (tmp_path / "lock").open("w")
    os.set_inheritable(held.fileno(), True)
    fcntl.flock(held, fcntl.LOCK_EX)
    with closing(LocalPool(2)) as pool, (tmp_path / "lock").open() as again:
        pids(pool)
        held.close()
        fcntl.flock(again, fcntl.LOCK_EX | fcntl.LOCK_NB)  # raises if a worker holds it


def test_an_unguarded_script_runs_once_beside_a_users_engine_py(tmp_path):
    (tmp_path / "engine.py").write_text("raise SystemExit('shadowed')")
    command = script(tmp_path, "print('start'); print(LocalPool(2).map(tasks.shout, (), [0, 1]))")
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "start\n[0, 1]\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can end a worker that holds the GIL")
@pytest.mark.parametrize("paused", [False, True])
def test_workers_die_with_a_killed_parent(tmp_path, paused):
    body = f"""
pool = LocalPool(2)
threading.Thread(target=pool.map, args=(tasks.sleep_holding_the_gil, ('.',), [0, 1])).start()
input()
if {paused}:
    pool.pause()
os.kill(os.getpid(), 9)
"""
    with subprocess.Popen(script(tmp_path, body), cwd=tmp_path, stdin=subprocess.PIPE) as parent:
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
        parent.communicate(b"\n")
    wait_until(lambda: all(is_gone(int(path.stem)) for path in tmp_path.glob("*.pid")), 30)


@pytest.mark.parametrize("kind", [tasks.Table, dict, list])
def test_an_object_keeps_its_number_for_as_long_as_the_caller_holds_it(kind):
    registry, value = Registry(), kind()
    [number] = registry.share((value,)).numbers
    assert registry.share(()).alive == {number}
    assert registry.share((value,)).numbers == [number]
    del value
    assert registry.share(()).alive == set()
