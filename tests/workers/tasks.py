"""Tasks for the executors' tests, in a module that workers can import."""

import ctypes
import os
import signal
import threading
import time
import uuid
import weakref
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_info

from engine.errors import InputError
from engine.workers.executor import checkpoint

_ALIVE = weakref.WeakSet()


class Table:
    def __init__(self, size=10):
        self.values = np.arange(float(size))


class Unpicklable(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def draw(table, offset, seed):
    return np.random.default_rng(seed).choice(table.values, 3).sum() + offset


def copy_and_clear(arrays, _):
    copies = [each.copy() for each in arrays]
    for each in arrays:
        each.fill(0)
    return copies


def private_bytes_after_reading(table, _):
    table.values.sum()
    memory = psutil.Process().memory_info()
    return memory.rss - memory.shared


def hold_up(folder, count, task):
    """Task 0 lasts until all but a few of the others are done."""
    (Path(folder) / f"began{task}").touch()
    while task == 0 and len(list(Path(folder).glob("began*"))) < 0.7 * count:
        checkpoint()
        time.sleep(0.01)
    return task


def whereabouts(_):
    return os.getpid(), threading.get_ident()


def copy_of(table, _):
    """The process, and a mark that stays on its copy of the table."""
    _ALIVE.add(table)
    return os.getpid(), vars(table).setdefault("mark", uuid.uuid4().hex)


def tables_alive(_):
    return len(_ALIVE)


def refuse(task):
    if task == 2:
        raise InputError("task 2 is refused")
    return task


def fail_awkwardly(_):
    raise Unpicklable("this", "that")


def die_once(folder, table, seed):
    marker = Path(folder) / "died"
    if seed == 1 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return draw(table, 0, seed)


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def beat(folder, task):
    """Makes a file grow until the file `end` appears."""
    while not (Path(folder) / "end").exists():
        checkpoint()
        with (Path(folder) / f"beat{task}").open("a") as file:
            file.write(".")
        time.sleep(0.01)
    return task


def sleep_holding_the_gil(folder, _):
    (Path(folder) / f"{os.getpid()}.pid").touch()
    ctypes.PyDLL(None).sleep(600)


def blas_threads(_):
    return {library["num_threads"] for library in threadpool_info()}


def shout(task):
    print("noise", flush=True)
    return task
