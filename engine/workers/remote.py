"""What runs on a Dask worker."""

import hashlib
import importlib
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from distributed import get_worker
from threadpoolctl import threadpool_limits

import engine
from engine.errors import WorkerError
from engine.workers.calls import Parcel, run_call
from engine.workers.control import Cancelled
from engine.workers.executor import gate


def _describe_build() -> str:
    """Two installations from git can share a version number, so the source is hashed too."""
    digest = hashlib.sha256()
    for path in sorted(Path(engine.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "llvmlite"))
    return f"EDEN+ {version('eden-plus')} ({digest.hexdigest()[:8]}) with {libraries}"


BUILD = _describe_build()


class NamedParcel(Parcel):
    def __init__(self, pickled: bytes, name: str) -> None:
        super().__init__(pickled)
        self.name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return NamedParcel, (self.pickled, self.name)

    def __sizeof__(self) -> int:
        return 2 * len(self.pickled)  # packed and unpacked, for Dask's account of memory


_HERE: WeakValueDictionary[str, NamedParcel] = WeakValueDictionary()


def keep(parcel: NamedParcel) -> NamedParcel:
    """This process's one copy of the parcel."""
    return _HERE.setdefault(parcel.name, parcel)


def run_on_dask(build: str, calls: list[bytes], *parcels: NamedParcel) -> list[bytes]:
    worker = get_worker()
    if build != BUILD:  # it joined after the cluster was checked
        raise WorkerError(f"The worker {worker.address} has {BUILD}, but this is {build}.")
    _hold_blas_to_one_thread()
    task = worker.state.tasks[worker.get_current_task()]

    def stop_if_unwanted() -> None:
        # Dask cannot interrupt a running task, and only marks it.
        if task.state == "cancelled":
            raise Cancelled

    token = gate.set(stop_if_unwanted)
    try:
        kept, replies = [keep(parcel) for parcel in parcels], []
        for call in calls:
            stop_if_unwanted()
            replies.append(run_call(call, kept))
        return replies
    finally:
        gate.reset(token)


@cache
def _hold_blas_to_one_thread() -> None:
    importlib.import_module("scipy.linalg")  # SciPy has a BLAS of its own
    threadpool_limits(1)
