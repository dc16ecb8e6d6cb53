"""Keeps shared objects on the workers of a Dask cluster."""

import pickle
import uuid

import dask.config
from distributed import Client, Future

from engine.workers.remote import NamedParcel, keep
from engine.workers.shared import Shared


class Depot:
    """An object crosses the scheduler once, and then goes from worker to worker.

    It travels inside a task, not as scattered data, so Dask can make it again when its workers die.
    Each worker holds it under a key of its own, because Dask drops spare copies of a key every few seconds.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._futures: dict[tuple[int, str | None], Future] = {}  # by number and worker; None: the original

    def forget_unused(self, shared: Shared, workers: list[str]) -> None:
        places = {None, *workers}
        self._futures = {
            (number, worker): future
            for (number, worker), future in self._futures.items()
            if number in shared.alive and worker in places and not future.cancelled()
        }

    def parcels_on(self, worker: str, shared: Shared) -> list[Future]:
        for number in shared.numbers:
            if (number, worker) not in self._futures:
                self._futures[number, worker] = self._client.submit(
                    keep, self._original(number, shared), workers=worker, allow_other_workers=True, pure=False
                )
        return [self._futures[number, worker] for number in shared.numbers]

    def _original(self, number: int, shared: Shared) -> Future:
        if (number, None) not in self._futures:
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                self._futures[number, None] = self._client.submit(
                    NamedParcel, shared.packed(number, pickle.dumps), uuid.uuid4().hex, pure=False
                )
        return self._futures[number, None]
