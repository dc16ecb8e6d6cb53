"""One engine to a run: a kernel lock, in a file that says who holds it."""

import errno
import fcntl
import json
import os
import threading
import time
from dataclasses import dataclass

from engine.errors import InputError
from engine.record.folder import Folder

LOCK = "lock"
# Some shared file systems keep locks to one host, so an engine also touches the file as a sign of life.
SILENCE_SECONDS = 30.0
_PATIENCE_SECONDS = 1.0  # whoever looks for an engine holds the lock for an instant
_SIGNATURE_BYTES = 1024
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)  # as from Lustre or NFS mounted without them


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


class LostError(OSError):
    """The lock or the journal is no longer the one that this engine took. It must write nothing more."""

    def __str__(self) -> str:
        return f"{super().__str__()} It has stopped. `eden resume` goes on from what the directory now holds."


def find_engine(folder: Folder) -> tuple[Engine | None, bool]:
    """The live engine, and whether the last one was cut short."""
    try:
        descriptor = folder.open(LOCK)
    except FileNotFoundError:
        return None, False
    try:
        held = _is_held(descriptor)
        engine = _signature(descriptor)
        if held or _lives_elsewhere(descriptor):
            return engine or Engine(os.uname().nodename), False
        return None, engine is not None
    finally:
        os.close(descriptor)


def _is_held(descriptor: int) -> bool:
    try:
        return not _try_lock(descriptor, fcntl.LOCK_SH)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        return False  # no engine can run on this host, then


def wait_for_lock(descriptor: int, seconds: float) -> bool:
    """Takes the kernel's lock on an open file, unless another process keeps it for so long."""
    deadline = time.monotonic() + seconds
    while not _try_lock(descriptor, fcntl.LOCK_EX):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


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
        self._folder = folder
        self._signing = threading.RLock()
        self._descriptor = folder.open(LOCK, os.O_RDWR | os.O_CREAT)
        try:
            self._acquire()
            self.was_cut_short = _signature(self._descriptor) is not None
            self._write_signature(None)
        except BaseException:
            os.close(self._descriptor)
            raise

    def _acquire(self) -> None:
        path = self._folder.path
        try:
            taken = wait_for_lock(self._descriptor, _PATIENCE_SECONDS)
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            raise InputError(
                f"{path} is on a file system without locks (flock: {error.strerror}), so two engines could "
                "write to it at once. It can be read there. To run it, use another, such as a local disk."
            ) from None
        if not taken or _lives_elsewhere(self._descriptor):
            engine = _signature(self._descriptor)
            raise BusyError(f"{path} is already being run by {engine or 'another engine'}.")

    def sign(self, socket: str | None) -> None:
        with self._signing:
            self.require_held()
            self._write_signature(socket)

    def _write_signature(self, socket: str | None) -> None:
        """In one write of a fixed size, so that a reader never finds the file empty or half new."""
        self.is_serving = socket is not None
        self._signed = Engine(os.uname().nodename, os.getpid(), socket)
        os.pwrite(self._descriptor, json.dumps(vars(self._signed)).ljust(_SIGNATURE_BYTES).encode(), 0)

    def require_held(self) -> None:
        """The kernel's lock is on a file, and keeps nobody out once the name leads to another."""
        with self._signing:
            if not self._folder.still_names(LOCK, self._descriptor):
                cause = "it was deleted or replaced"
            elif _signature(self._descriptor) != self._signed:
                cause = "it was overwritten, by a backup or by an engine on another host"
            else:
                return
        raise LostError(f"The engine lost its lock, {self._folder.path / LOCK}: {cause}.")

    def touch(self) -> None:
        self.require_held()
        os.utime(self._descriptor)

    def release(self, cut_short: bool = False) -> None:
        """A signature left behind makes the run show as interrupted."""
        try:
            if _signature(self._descriptor) != self._signed:
                return  # it is another's now
            if cut_short:
                os.utime(self._descriptor, (0, 0))
            else:
                os.ftruncate(self._descriptor, 0)
        finally:
            os.close(self._descriptor)
