"""Hands the tasks of one map to the workers of a Dask cluster as they come free.

Dask spends a millisecond or more on each message, so tasks travel in bundles. The bundles shrink as the work
runs out, and all workers end together: guided self-scheduling (Polychronopoulos and Kuck, 1987).
"""

import threading
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from distributed import Future

_AHEAD = 2  # bundles for each thread: one to work on, and one to hide the way to the engine and back
_SHARES = 4  # a bundle is this many times smaller than a thread's share of the tasks that wait


def bundle_size(waiting: int, threads: int) -> int:
    return max(1, waiting // (_SHARES * threads))


@dataclass(frozen=True)
class _Bundle:
    tasks: list[int]
    place: str
    future: Future


class Rota:
    def __init__(self, tasks: int) -> None:
        self._waiting = deque(range(tasks))
        self._sent: list[_Bundle] = []
        self._answered = threading.Event()

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    @property
    def futures(self) -> list[Future]:
        return [bundle.future for bundle in self._sent]

    def hand_out(self, places: Mapping[str, int], send: Callable[[list[int], str], Future]) -> None:
        """`places` are the workers, each with its threads. Tasks that were recalled go out again."""
        self._answered.clear()
        for recalled in [bundle for bundle in self._sent if bundle.future.cancelled()]:
            self._sent.remove(recalled)
            self._waiting.extend(recalled.tasks)
        busy = Counter(bundle.place for bundle in self._sent if not bundle.future.done())
        room = [
            (turn / count, place)
            for place, count in places.items()
            for turn in range(busy[place], _AHEAD * count)
        ]
        for _, place in sorted(room):  # the least busy first
            if not self._waiting:
                break
            size = bundle_size(len(self._waiting), sum(places.values()))
            tasks = [self._waiting.popleft() for _ in range(size)]
            future = send(tasks, place)
            self._sent.append(_Bundle(tasks, place, future))
            if self._waiting:
                future.add_done_callback(lambda _: self._answered.set())

    def wait(self, seconds: float) -> bool:
        """Until some bundle is done."""
        return self._answered.wait(seconds)

    def in_order(self, replies: list[list[bytes]]) -> list[bytes]:
        """From the results of `futures`."""
        by_task: dict[int, bytes] = {}
        for bundle, own in zip(self._sent, replies, strict=True):
            by_task.update(zip(bundle.tasks, own, strict=True))
        return [by_task[task] for task in range(len(by_task))]
