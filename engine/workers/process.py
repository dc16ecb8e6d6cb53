"""A local worker process, as its parent sees it."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from multiprocess.connection import Pipe

import engine
from engine.errors import WorkerError
from engine.workers.cores import ONE_BLAS_THREAD
from engine.workers.executor import checkpoint
from engine.workers.memory import Freight
from engine.workers.shared import Shared

ATTEMPTS = 10  # at a task whose worker dies

# A program of our own, as `multiprocess.Process` would run the user's script again.
# It takes the very `engine` package that the parent runs, and lets that folder shadow nothing else.
_PROGRAM = (
    "import sys; sys.path.insert(0, sys.argv[1]); import engine; sys.path.append(sys.path.pop(0)); "
    "from engine.workers.child import main; main(*sys.argv[2:])"
)


class WorkerProcess:
    """`start` and `call` must run on `thread`: Linux kills the child when the thread that started it ends."""

    def __init__(self, preload: Sequence[str]) -> None:
        self.thread = ThreadPoolExecutor(1, "worker")
        self._preload = preload
        self._process: subprocess.Popen[bytes] | None = None
        self._holds: frozenset[int] = frozenset()
        self._working_on: Shared | None = None
        self._paused = False
        self._lock = threading.Lock()

    def start(self) -> None:
        ours, theirs = Pipe()
        root = str(Path(engine.__file__).parents[1])
        arguments = [root, str(theirs.fileno()), str(os.getpid()), *self._preload]
        with theirs, self._lock:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=2,  # the parent's stdout carries data only
                pass_fds=[theirs.fileno()],
                process_group=0,  # out of reach of the terminal's ctrl+c
                env=os.environ | ONE_BLAS_THREAD,
            )
            self._connection, self._holds = ours, frozenset()
            if self._paused:
                self._process.send_signal(signal.SIGSTOP)

    def call(self, call: bytes, shared: Shared) -> bytes:
        """Runs one task, again and again on a new process for as long as the process dies."""
        try:
            for _ in range(ATTEMPTS):
                if self._process is None:
                    checkpoint()
                    self.start()
                self._working_on = shared
                checkpoint()  # after the line above, so that either this raises or `abandon` kills
                lacking = [number for number in shared.numbers if number not in self._holds]
                arriving = {number: shared.packed(number, Freight) for number in lacking}
                try:
                    return self._exchange(call, shared, arriving)
                except (EOFError, OSError):
                    status = self._bury()
        finally:
            self._working_on = None
        raise WorkerError(f"A worker died {ATTEMPTS} times over the same task. {_cause_of_death(status)}")

    def _exchange(self, call: bytes, shared: Shared, arriving: dict[int, Freight]) -> bytes:
        keep = self._holds & shared.alive
        self._connection.send_bytes(pickle.dumps((call, shared.numbers, keep, list(arriving))))
        for freight in arriving.values():
            freight.send(self._connection)
        self._holds = keep.union(arriving)
        return self._connection.recv_bytes()

    def set_paused(self, paused: bool) -> None:
        with self._lock:
            self._paused = paused
            self._signal(signal.SIGSTOP if paused else signal.SIGCONT)

    def abandon(self, shared: Shared) -> None:
        """Ends the task in progress, if it belongs to the map that shares these objects."""
        if self._working_on is shared:
            self._signal(signal.SIGKILL)

    def close(self) -> None:
        self._signal(signal.SIGKILL)
        self.thread.shutdown()
        self._bury()

    def _signal(self, number: int) -> None:
        if process := self._process:
            process.send_signal(number)

    def _bury(self) -> int:
        process, self._process = self._process, None
        if process is None:
            return 0
        process.kill()
        self._connection.close()
        return process.wait()


def _cause_of_death(status: int) -> str:
    if status == -signal.SIGKILL:
        return "It was killed, most likely for want of memory: try fewer --workers."
    return f"It ended with {signal.strsignal(-status) if status < 0 else f'exit status {status}'}."
