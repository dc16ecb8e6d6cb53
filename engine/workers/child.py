"""The life of a local worker process."""

import ctypes
import importlib
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pickle import loads

from multiprocess.connection import Connection

from engine.workers.calls import Parcel, run_call
from engine.workers.memory import receive

_PR_SET_PDEATHSIG = 1


def main(descriptor: str, parent: str, *preload: str) -> None:
    _die_with(int(parent))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for module in preload:
        with suppress(ImportError):  # the first task that needs the module reports this
            importlib.import_module(module)
    with suppress(EOFError, OSError):
        _serve(Connection(int(descriptor)))


def _serve(connection: Connection) -> None:
    parcels: dict[int, Parcel] = {}
    while True:
        call, numbers, keep, arriving = loads(connection.recv_bytes())
        parcels = {number: parcels[number] for number in keep}
        parcels.update((number, receive(connection)) for number in arriving)
        connection.send_bytes(run_call(call, [parcels[number] for number in numbers]))


def _die_with(parent: int) -> None:
    if sys.platform == "linux":
        # Only the kernel can end a process that is stopped, or is in a call that holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    else:
        threading.Thread(target=_watch, args=(parent,), daemon=True).start()
    if os.getppid() != parent:
        os._exit(0)


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)
