import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client

from engine.errors import InputError, WorkerError
from engine.workers import cluster
from engine.workers.executor import InProcess
from engine.workers.pool import open_executor
from tests.clusters import wait_until
from tests.workers import tasks


def test_work_survives_the_loss_of_every_worker_but_not_of_the_scheduler(empty_cluster, tmp_path, caplog):
    job = (tasks.die_once, (tmp_path, tasks.Table(2_000_000)), range(4))
    with ThreadPoolExecutor(1) as background, open_executor(2, empty_cluster.address) as pool:
        answers = background.submit(pool.map, *job)
        wait_until(lambda: "Waiting for a worker" in caplog.text)
        only = empty_cluster.start_worker()
        assert only.wait() == -signal.SIGKILL  # and the only copy of the table went with it
        empty_cluster.start_worker()
        assert answers.result(120) == InProcess().map(*job)

        endless = background.submit(pool.map, tasks.beat, (tmp_path,), [0])
        wait_until((tmp_path / "beat0").exists)
        empty_cluster.scheduler.kill()
        with pytest.raises(WorkerError, match="Lost the Dask scheduler"):
            endless.result(120)


def test_tasks_run_on_the_cluster_with_one_blas_thread(two_worker_cluster):
    with open_executor(2, two_worker_cluster.address) as pool:
        places = pool.map(tasks.whereabouts, (), range(2), threads=True)
        assert os.getpid() not in {pid for pid, _ in places}
        assert pool.map(tasks.blas_threads, (), [0]) == [{1}]


def test_dask_dropping_spare_copies_does_not_cost_a_worker_its_object(two_worker_cluster):
    table = tasks.Table()
    with open_executor(2, two_worker_cluster.address) as pool, Client(two_worker_cluster.address) as client:
        seen = set()
        for _ in range(4):
            seen.update(pool.map(tasks.copy_of, (table,), range(2)))
            client.amm.run_once()
            time.sleep(0.1)
    assert len(seen) == len({process for process, _ in seen})


def test_another_version_is_refused_at_the_start_and_later(two_worker_cluster, monkeypatch):
    with open_executor(2, two_worker_cluster.address) as pool:
        monkeypatch.setattr(cluster, "BUILD", "EDEN+ 99")
        with pytest.raises(WorkerError, match=r"worker tcp://127.0.0.1.* but this is EDEN\+ 99"):
            pool.map(tasks.refuse, (), [0])
    with pytest.raises(InputError, match=r"worker tcp://127.0.0.1.* has EDEN\+ .* but this is EDEN\+ 99"):
        cluster.check_scheduler(two_worker_cluster.address)


@pytest.mark.parametrize(
    "form", ["tcp://127.0.0.1:{}", "carrier-pigeon://127.0.0.1:{}", "127.0.0.1:port", ""]
)
def test_an_unreachable_scheduler_is_refused(form, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and never listens
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            cluster.check_scheduler(form.format(ours.getsockname()[1]))


def test_a_missing_extra_is_named():
    program = "import sys; sys.modules['distributed'] = None; import engine.workers.cluster"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "InputError: --scheduler needs Dask" in done.stderr
