"""The executor for one machine: supervised worker processes, or threads."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from engine.workers.calls import pack_call, unpack_answer
from engine.workers.control import Controlled, finish
from engine.workers.executor import Answer, checkpoint
from engine.workers.process import WorkerProcess
from engine.workers.shared import Registry


class LocalPool(Controlled):
    def __init__(self, workers: int, preload: Sequence[str] = ()) -> None:
        super().__init__()
        self.workers = workers
        self._registry = Registry()
        self._preload = preload
        self._processes: list[WorkerProcess] = []
        self._match_workers()

    def _match_workers(self) -> None:
        """Starts or ends processes, as `workers` may have been set since the last map."""
        wanted = self.workers if self.workers > 1 else 0
        with self._changed:
            self._processes, spare = self._processes[:wanted], self._processes[wanted:]
            while len(self._processes) < wanted:
                process = WorkerProcess(self._preload)
                process.set_paused(self._paused)
                process.thread.submit(process.start)
                self._processes.append(process)
        for process in spare:
            process.close()

    def map(
        self,
        function: Callable[..., Answer],
        shared: tuple[Any, ...],
        tasks: Sequence[Any],
        *,
        threads: bool = False,
    ) -> list[Answer]:
        self._match_workers()
        if self._processes and not threads:
            return self._in_processes(function, shared, tasks)
        if self._processes and len(tasks) > 1:
            return self._in_threads(function, shared, tasks)
        answers = []
        with self._gated():
            for task in tasks:
                checkpoint()
                answers.append(function(*shared, task))
        return answers

    def _in_threads(self, function: Callable[..., Any], shared: tuple[Any, ...], tasks: Sequence[Any]) -> Any:
        def run(task: Any) -> Any:
            checkpoint()
            return function(*shared, task)

        with ThreadPoolExecutor(len(self._processes), "task") as pool, self._gated():
            futures = [pool.submit(copy_context().run, run, task) for task in tasks]
            finish(futures)
        return [future.result() for future in futures]

    def _in_processes(
        self, function: Callable[..., Any], objects: tuple[Any, ...], tasks: Sequence[Any]
    ) -> list[Any]:
        shared = self._registry.share(objects)
        backlog = _Backlog(len(tasks), len(self._processes))
        answers: list[Any] = [None] * len(tasks)

        def drive(lane: int) -> None:
            for k in backlog.for_lane(lane):
                answers[k] = unpack_answer(self._processes[lane].call(pack_call(function, tasks[k]), shared))

        busy = self._processes[: len(tasks)]
        try:
            with self._gated():
                finish([each.thread.submit(copy_context().run, drive, k) for k, each in enumerate(busy)])
        finally:
            for process in busy:
                process.abandon(shared)
        return answers

    def _set_paused(self, paused: bool) -> None:
        with self._changed:
            super()._set_paused(paused)
            for process in self._processes:
                process.set_paused(paused)

    def close(self) -> None:
        self.cancel()
        for process in self._processes:
            process.close()


class _Backlog:
    """Task k waits for lane k modulo the lanes. A lane that runs dry takes from the end of the longest."""

    def __init__(self, tasks: int, lanes: int) -> None:
        self._waiting = [deque(range(lane + lanes, tasks, lanes)) for lane in range(lanes)]
        self._lock = threading.Lock()

    def for_lane(self, lane: int) -> Iterator[int]:
        yield lane
        own = self._waiting[lane]
        while True:
            with self._lock:
                if not any(self._waiting):
                    return
                task = own.popleft() if own else max(self._waiting, key=len).pop()
            yield task
