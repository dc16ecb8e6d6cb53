"""What every executor promises."""

import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from engine.errors import InputError
from engine.workers.cluster import ClusterPool
from engine.workers.executor import InProcess, gate
from engine.workers.local import LocalPool
from engine.workers.pool import Cancelled
from tests.clusters import wait_until
from tests.workers import tasks


@pytest.fixture(scope="module", params=["one worker", "threads", "processes", "dask"])
def pool(request):
    if request.param == "dask":
        pool = ClusterPool(2, request.getfixturevalue("two_worker_cluster").address)
    else:
        pool = LocalPool(1 if request.param == "one worker" else 2)
    pool.map = partial(pool.map, threads=request.param == "threads")
    with closing(pool):
        yield pool


@pytest.fixture
def background(tmp_path):
    with ThreadPoolExecutor(1) as thread:
        yield thread
        (tmp_path / "end").touch()


def beats(folder):
    return sum(path.stat().st_size for path in folder.glob("beat*"))


def is_still(folder):
    before = beats(folder)
    time.sleep(0.3)
    return beats(folder) == before


@pytest.mark.parametrize("count", [0, 1, 2, 3, 25])
def test_answers_are_those_of_a_plain_loop_in_order(pool, count):
    job = (tasks.draw, (tasks.Table(1000), 0.5), range(count))
    assert pool.map(*job) == InProcess().map(*job)


def test_a_slow_task_does_not_hold_up_its_workers_share_of_the_rest(pool, tmp_path):
    if pool.workers == 1:
        pytest.skip("there is no other worker")
    assert pool.map(tasks.hold_up, (tmp_path, 40), range(40)) == list(range(40))


def test_an_exception_comes_back_as_itself_and_the_pool_goes_on(pool):
    with pytest.raises(InputError, match=r"^task 2 is refused$"):
        pool.map(tasks.refuse, (), range(4))
    assert pool.map(tasks.refuse, (), [0, 1]) == [0, 1]


def test_an_exception_that_cannot_travel_keeps_its_message(pool):
    with pytest.raises(Exception, match="this and that"):
        pool.map(tasks.fail_awkwardly, (), [0, 1])


def test_a_shared_object_stays_the_same_object_on_a_worker(pool):
    table, seen = tasks.Table(), set()
    for _ in range(3):
        seen.update(pool.map(tasks.copy_of, (table,), range(4)))
        pool.map(tasks.refuse, (), [0, 1])  # a map without it, in between
    assert len(seen) == len({process for process, _ in seen})


def test_a_new_object_is_not_mistaken_for_a_dropped_one_at_the_same_address(pool):
    for size in range(1, 8):
        assert pool.map(getattr, (tasks.Table(size),), ["values"] * 2)[1].size == size
        assert pool.map(list.__getitem__, ([size],), [0, 0]) == [size, size]


def test_a_dropped_object_is_freed_on_the_workers(pool):
    table = tasks.Table()
    pool.map(tasks.copy_of, (table,), range(2))
    assert max(pool.map(tasks.tables_alive, (), range(2))) >= 1
    del table
    gc.collect()
    wait_until(lambda: pool.map(tasks.tables_alive, (), range(2)) == [0, 0], 30)


def test_pause_stops_the_work_and_resume_completes_it(pool, background, tmp_path):
    answers = background.submit(pool.map, tasks.beat, (tmp_path,), range(3))
    wait_until(lambda: beats(tmp_path))
    pool.pause()
    try:
        wait_until(lambda: is_still(tmp_path), 30)
        (tmp_path / "end").touch()
        time.sleep(0.3)
        assert not answers.done()
    finally:
        pool.resume()
    assert answers.result(60) == [0, 1, 2]


@pytest.mark.parametrize("paused", [False, True])
def test_cancel_ends_the_work_and_leaves_the_pool_usable(pool, background, tmp_path, paused):
    answers = background.submit(pool.map, tasks.beat, (tmp_path,), range(5))
    wait_until(lambda: beats(tmp_path))
    if paused:
        pool.pause()
    pool.cancel()
    try:
        assert isinstance(answers.exception(60), Cancelled)
    finally:
        pool.resume()
    assert pool.map(tasks.refuse, (), [0, 1]) == [0, 1]
    wait_until(lambda: is_still(tmp_path), 30)


def test_the_callers_gate_can_abandon_a_map(pool, background, tmp_path):
    enough = threading.Event()

    def stop_when_told():
        if enough.is_set():
            raise LookupError

    def gated_map():
        gate.set(stop_when_told)
        pool.map(tasks.beat, (tmp_path,), range(2))

    outcome = background.submit(gated_map)
    wait_until(lambda: beats(tmp_path))
    enough.set()
    assert isinstance(outcome.exception(60), LookupError)
    wait_until(lambda: is_still(tmp_path), 30)
