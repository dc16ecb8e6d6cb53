"""A real Dask scheduler and workers on loopback, and patience for other processes."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
from distributed import Client

ROOT = Path(__file__).parents[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return outcome


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Cluster:
    """Each process has a working folder and a kernel cache of its own, as it would on another host."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        options = ["--port", "0", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
        self.scheduler = self._start("dask_scheduler", options)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start_worker(self):
        options = [self.address, "--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0"]
        return self._start("dask_worker", options)

    def add_workers(self, count):
        workers = [self.start_worker() for _ in range(count)]
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)
        return workers

    def _start(self, program, options):
        home = self.folder / str(len(self.processes))
        home.mkdir()
        environment = os.environ | {"PYTHONPATH": str(ROOT), "EDEN_CACHE_DIR": str(home / "cache")}
        command = [sys.executable, "-P", "-m", f"distributed.cli.{program}", "--host", "127.0.0.1"]
        with (home / "log").open("w") as log:
            process = subprocess.Popen(
                [*command, "--no-dashboard", *options], cwd=home, env=environment, stdout=log, stderr=log
            )
        self.processes.append(process)
        return process

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
