"""One engine to a run: a kernel lock, in a file that says who holds it."""

import fcntl
import json
import os
import time
from dataclasses import dataclass

from engine.errors import InputError
from engine.record.folder import Folder

LOCK = "lock"
# Some shared file systems keep locks to one host, so an engine also touches the file as a sign of life.
SILENCE_SECONDS = 30.0
_PATIENCE_SECONDS = 1.0  # whoever looks for an engine holds the lock for an instant
_SIGNATURE_BYTES = 1024


@dataclass(frozen=True)
class Engine:
    """With no socket, it is starting or leaving, or holds the run for one request."""

    host: str
    pid: int | None = None
    socket: str | None = None

    @property
    def is_here(self) -> bool:
        return self.host == os.uname().nodename

    def __str__(self) -> str:
        return f"an engine on {self.host}" + (f" (pid {self.pid})" if self.pid else "")


class BusyError(InputError):
    """The run has an engine already."""


def find_engine(folder: Folder) -> tuple[Engine | None, bool]:
    """The live engine, and whether the last one was cut short."""
    try:
        descriptor = folder.open(LOCK)
    except FileNotFoundError:
        return None, False
    try:
        held = not _try_lock(descriptor, fcntl.LOCK_SH)
        engine = _signature(descriptor)
        if held or _lives_elsewhere(descriptor):
            return engine or Engine(os.uname().nodename), False
        return None, engine is not None
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _signature(descriptor: int) -> Engine | None:
    try:
        fields = json.loads(os.pread(descriptor, _SIGNATURE_BYTES, 0))
        return Engine(str(fields["host"]), int(fields["pid"]), fields["socket"] and str(fields["socket"]))
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None


def _lives_elsewhere(descriptor: int) -> bool:
    engine = _signature(descriptor)
    recent = time.time() - os.fstat(descriptor).st_mtime < SILENCE_SECONDS
    return engine is not None and not engine.is_here and recent


class Lock:
    """The right to write to a run. The kernel takes it back when its process dies."""

    def __init__(self, folder: Folder) -> None:
        folder.require_ours()
        self._descriptor = folder.open(LOCK, os.O_RDWR | os.O_CREAT)
        try:
            self._acquire(folder)
            self.was_cut_short = _signature(self._descriptor) is not None
            self.sign(None)
        except BaseException:
            os.close(self._descriptor)
            raise

    def _acquire(self, folder: Folder) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not _try_lock(self._descriptor, fcntl.LOCK_EX) or _lives_elsewhere(self._descriptor):
            if time.monotonic() > deadline:
                engine = _signature(self._descriptor)
                raise BusyError(f"{folder.path} is already being run by {engine or 'another engine'}.")
            time.sleep(0.02)

    def sign(self, socket: str | None) -> None:
        """In one write of a fixed size, so that a reader never finds the file empty or half new."""
        self.is_serving = socket is not None
        signature = json.dumps(vars(Engine(os.uname().nodename, os.getpid(), socket)))
        os.pwrite(self._descriptor, signature.ljust(_SIGNATURE_BYTES).encode(), 0)

    def touch(self) -> None:
        os.utime(self._descriptor)

    def release(self, cut_short: bool = False) -> None:
        """A signature left behind makes the run show as interrupted."""
        try:
            if cut_short:
                os.utime(self._descriptor, (0, 0))
            else:
                os.ftruncate(self._descriptor, 0)
        finally:
            os.close(self._descriptor)
