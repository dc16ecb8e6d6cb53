"""The executor for a Dask cluster. Everything travels in messages, so workers need no shared files."""

import logging
import pkgutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from engine.errors import InputError, WorkerError
from engine.workers.calls import pack_call, unpack_answer
from engine.workers.control import Controlled, finish
from engine.workers.executor import Answer, checkpoint
from engine.workers.shared import Registry, Shared

try:
    from distributed import Client, Future, KilledWorker

    from engine.workers.depot import Depot
    from engine.workers.remote import BUILD, run_on_dask
    from engine.workers.rota import Rota
except ImportError as error:
    raise InputError(
        "--scheduler needs Dask, which is not installed. Install EDEN+ again with its extra 'dask': "
        'in its source folder, pip install ".[dask]".'
    ) from error

CONNECT_SECONDS = 10
_PLACES_SECONDS = 0.5  # with no answer for so long, ask again which workers there are
_log = logging.getLogger(__name__)


def check_scheduler(address: str) -> None:
    """Raises InputError unless this scheduler answers, and it and its workers have our installation."""
    _connect(address).close()


class _Client(Client):
    def __init__(self, address: str) -> None:
        try:
            super().__init__(address, timeout=CONNECT_SECONDS, set_as_default=False, name="eden")
        except Exception:
            self.close()  # left to the garbage collector, this can deadlock the next client
            raise


def _connect(address: str) -> Client:
    try:
        client = _Client(address)
    except (OSError, ValueError, TypeError, AssertionError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at '{address}': {error}") from error
    try:
        _check_builds(client, address)
    except BaseException:
        client.close()
        raise
    return client


def _check_builds(client: Client, address: str) -> None:
    question = (pkgutil.resolve_name, "engine.workers.remote:BUILD")  # can be asked where EDEN+ is missing
    builds = {f"worker {name}": build for name, build in client.run(*question, on_error="return").items()}
    try:
        builds[f"scheduler {address}"] = client.run_on_scheduler(*question)
    except (ImportError, AttributeError) as error:
        builds[f"scheduler {address}"] = error
    for who, build in builds.items():
        if build != BUILD:
            found = f"has {build}" if isinstance(build, str) else f"cannot import EDEN+ ({build})"
            raise InputError(
                f"The {who} {found}, but this is {BUILD}. Install the same on the whole cluster, "
                "and start it again from a folder with no engine.py in it."
            )


class ClusterPool(Controlled):
    """Uses all of the cluster's workers, whatever `workers` says."""

    def __init__(self, workers: int, address: str) -> None:
        super().__init__()
        self.workers = workers
        self._address = address
        self._client = _connect(address)
        self._registry = Registry()
        self._depot = Depot(self._client)
        self._in_flight: dict[Shared, Rota] = {}  # by map
        self._waiters = ThreadPoolExecutor(thread_name_prefix="cluster")

    def map(
        self,
        function: Callable[..., Answer],
        shared: tuple[Any, ...],
        tasks: Sequence[Any],
        *,
        threads: bool = False,
    ) -> list[Answer]:
        calls = [pack_call(function, task) for task in tasks]
        objects = self._registry.share(shared)
        try:
            with self._gated():
                # Dask's calls can block for long, and this thread must keep passing checkpoints.
                replies = self._waiters.submit(copy_context().run, self._collect, calls, objects)
                finish([replies])
        finally:
            with self._changed:
                self._recall(self._in_flight.pop(objects, None))
        return [unpack_answer(reply) for reply in replies.result()]

    def _collect(self, calls: list[bytes], shared: Shared) -> list[bytes]:
        rota = Rota(len(calls))
        try:
            while True:
                try:
                    places = self._wait_for_workers()
                    while (is_running := self._submit(calls, shared, rota, places)) and rota.has_waiting:
                        if not rota.wait(_PLACES_SECONDS):
                            places = self._wait_for_workers()
                    if is_running:
                        return rota.in_order(self._client.gather(rota.futures))
                except CancelledError:
                    continue  # recalled by a pause, or the cluster was restarted
        except KilledWorker as error:
            raise WorkerError(
                "Workers of the cluster keep dying over the same task, most likely for want of memory."
            ) from error
        except OSError as error:
            raise WorkerError(f"Lost the Dask scheduler at '{self._address}'.") from error

    def _submit(self, calls: list[bytes], shared: Shared, rota: Rota, places: dict[str, int]) -> bool:
        """Sends calls to the workers that have room. False if a pause came first."""
        with self._changed:
            if self._paused:
                return False
            self._in_flight[shared] = rota
            self._depot.forget_unused(shared, list(places))
            rota.hand_out(places, lambda tasks, place: self._send([calls[k] for k in tasks], shared, place))
        try:
            checkpoint()
        except BaseException:  # the map ended before it could know of these futures
            with self._changed:
                self._recall(self._in_flight.pop(shared, None))
            raise
        return True

    def _send(self, calls: list[bytes], shared: Shared, place: str) -> Future:
        parcels = self._depot.parcels_on(place, shared)
        return self._client.submit(
            run_on_dask, BUILD, calls, *parcels, workers=place, allow_other_workers=True, pure=False
        )

    def _wait_for_workers(self) -> dict[str, int]:
        """Each with its threads. Their jobs may sit in a queue for hours, so there is no time limit."""
        said = False
        while True:
            checkpoint()
            if self._client.status != "running":
                raise ConnectionError
            if places := dict(sorted(self._client.nthreads().items())):
                return places
            if not said:
                _log.warning("Waiting for a worker to join the Dask scheduler at %s.", self._address)
                said = True
            time.sleep(0.5)

    def _recall(self, rota: Rota | None) -> None:
        unfinished = [future for future in rota.futures if not future.done()] if rota else []
        if unfinished and self._client.status == "running":
            self._client.cancel(unfinished)

    def _set_paused(self, paused: bool) -> None:
        """Tasks are pure, so a pause drops those under way, and leaves the cluster to its other users."""
        with self._changed:
            super()._set_paused(paused)
            for rota in self._in_flight.values() if paused else ():
                self._recall(rota)

    def close(self) -> None:
        self.cancel()
        self._client.close()
        self._waiters.shutdown(wait=False)
