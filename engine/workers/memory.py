"""Large arrays reach local workers in shared memory, so a hundred workers hold one copy between them."""

import mmap
import os
import pickle
import socket
import tempfile
import weakref
from typing import Any

from multiprocess.connection import Connection

from engine.workers.calls import Parcel

LARGE_BYTES = 2**18  # a smaller array is sent sooner than it is mapped
_ALIGNMENT = 64  # a cache line, which suits every vector instruction


class Freight:
    """An object ready to send: its pickle, and apart from that its large arrays, in a file with no name."""

    def __init__(self, value: Any) -> None:
        self._spans: list[tuple[int, int]] = []
        self._file: int | None = None
        self._pickled = pickle.dumps(value, protocol=5, buffer_callback=self._stays_in_pickle)

    def _stays_in_pickle(self, buffer: pickle.PickleBuffer) -> bool:
        content = buffer.raw()
        if content.nbytes < LARGE_BYTES:
            return True
        if self._file is None:
            self._file = _nameless_file()
            weakref.finalize(self, os.close, self._file)
        with open(self._file, "r+b", closefd=False) as file:
            end = file.seek(0, os.SEEK_END)
            start = file.seek(end + -end % _ALIGNMENT)
            self._spans.append((start, start + file.write(content)))
        return False

    def send(self, connection: Connection) -> None:
        connection.send_bytes(pickle.dumps(self._spans))
        connection.send_bytes(self._pickled)
        if self._file is not None:
            with _as_socket(connection) as channel:
                socket.send_fds(channel, [b"f"], [self._file])


def receive(connection: Connection) -> Parcel:
    spans, pickled = pickle.loads(connection.recv_bytes()), connection.recv_bytes()
    if not spans:
        return Parcel(pickled)
    with _as_socket(connection) as channel:
        _, files, _, _ = socket.recv_fds(channel, 1, 1)
    if not files:
        raise EOFError
    # Copy on write: the arrays stay writable, as in one process, but no worker can change another's.
    memory = memoryview(mmap.mmap(files[0], 0, access=mmap.ACCESS_COPY))
    os.close(files[0])
    return Parcel(pickled, [memory[start:end] for start, end in spans])


def _as_socket(connection: Connection) -> socket.socket:
    channel = socket.fromfd(connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM)
    channel.setblocking(True)  # a script's `socket.setdefaulttimeout` would carry over to the connection
    return channel


def _nameless_file() -> int:
    """The kernel frees it with its last user, so a kill leaves nothing behind. /dev/shm would not."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("eden")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
