"""Following a run and sending it requests, whether or not its engine is up."""

import json
import logging
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from engine.errors import InputError
from engine.limits import MESSAGE_BYTES
from engine.link.address import is_genuine
from engine.link.protocol import RETRY, ClientRequest, EngineError, Ping, Reply, hello, read_answer
from engine.record.lock import Engine
from engine.record.reports import Progress
from engine.record.run import LOG, RunDirectory, Snapshot
from engine.workers.cores import ONE_BLAS_THREAD

_PATIENCE_SECONDS = 30.0
_PROMPT_SECONDS = 3.0  # a longer wait for the engine's attention is explained
_WORK_SECONDS = 15.0  # and so is a longer wait for its answer, which may need the model loaded

log = logging.getLogger("engine")  # unless the program says otherwise, its warnings go to stderr


def send(run: RunDirectory, request: ClientRequest, scheduler: str | None = None) -> Reply:
    """Blocks until the request is on the disk. Raises InputError if it is refused.

    With no engine up it starts one, which stays only if there is work to do.
    """
    run.folder.require_ours()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        engine = run.engine()
        if engine:
            line = _ask(run, engine, request)
        else:
            with _awaiting_answer("a new engine"):
                line = _start_engine(run, request, scheduler)
        if line != RETRY:
            return read_answer(line)
        if time.monotonic() > deadline:
            raise EngineError(f"{run.path} is held by {engine or 'an engine'}, which does not answer.")
        time.sleep(0.05)


def _ask(run: RunDirectory, engine: Engine, request: ClientRequest) -> bytes:
    if not engine.is_here:
        raise InputError(f"{run.path} is being run by {engine}. Log in there to steer it.")
    # A request would wait in the socket of a suspended engine, and take effect long after its sender gave up.
    with _awaiting_attention(engine):
        line = _exchange(run, engine, Ping())
    if line in (RETRY, b""):
        return RETRY
    if "refused" in json.loads(line):
        raise InputError(
            f"{run.path} is being run by {engine} of another release of EDEN+. "
            f"End it with `kill {engine.pid}`, which loses nothing, and try again."
        )
    with _awaiting_answer(str(engine)):
        return _exchange(run, engine, request)


def _awaiting_attention(engine: Engine) -> AbstractContextManager[None]:
    return _explained(
        _PROMPT_SECONDS,
        f"Waiting for {engine}, which is busy or suspended. If it is suspended, `kill -CONT {engine.pid}` "
        "wakes it. The request has not been sent, and ctrl+c withdraws it.",
        "The request was not sent, and will not take effect.",
    )


def _awaiting_answer(engine: str) -> AbstractContextManager[None]:
    outlook = "may still take effect: `eden status` will show."
    return _explained(
        _WORK_SECONDS,
        f"Waiting for {engine} to answer. It has the request, which after ctrl+c {outlook}",
        f"The engine already has the request, so it {outlook}",
    )


@contextmanager
def _explained(seconds: float, if_slow: str, if_interrupted: str) -> Iterator[None]:
    timer = threading.Timer(seconds, log.warning, [if_slow])
    timer.daemon = True
    try:
        timer.start()
        yield
    except KeyboardInterrupt:
        log.warning(if_interrupted)
        raise
    finally:
        timer.cancel()


def _exchange(run: RunDirectory, engine: Engine, request: ClientRequest) -> bytes:
    connection = _connect(run, engine, request)
    if connection is None:
        return RETRY
    with connection, connection.makefile("rb") as stream:
        try:
            return stream.readline(MESSAGE_BYTES)
        except ConnectionResetError:  # it closed without reading the request
            return RETRY


def _connect(run: RunDirectory, engine: Engine, request: ClientRequest | None) -> socket.socket | None:
    if not (engine.is_here and engine.socket and is_genuine(Path(engine.socket), run.folder)):
        return None
    greeting = hello(request)
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(1.0)
        connection.connect(engine.socket)
        connection.settimeout(None)
        connection.sendall(greeting)
    except OSError:
        connection.close()
        return None
    return connection


def _start_engine(run: RunDirectory, request: ClientRequest, scheduler: str | None) -> bytes:
    greeting = hello(request)
    command = [sys.executable, "-P", "-m", "engine.loop.background", str(run.path.absolute())]
    try:
        log = run.folder.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    except OSError as error:
        raise EngineError(f"Cannot write to {run.path}: {error.strerror}. Nothing was changed.") from None
    with os.fdopen(log, "ab") as stderr:
        process = subprocess.Popen(
            [*command, *([scheduler] if scheduler else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env={**os.environ, **ONE_BLAS_THREAD},
            cwd="/",
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie under a long-lived client
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(greeting)
    with process.stdout:
        return process.stdout.readline(MESSAGE_BYTES)


class Follower:
    """The state comes from the journal, and live progress from the engine whenever there is one."""

    def __init__(self, run: RunDirectory) -> None:
        self.run = run
        self._journal = run.journal()
        self._connection: socket.socket | None = None
        self._unread = b""
        self._progress: Progress | None = None

    def poll(self) -> Snapshot:
        """Does not wait. Its `state` grows in place: `len(state.events)` tells if it changed."""
        snapshot = self.run.snapshot(self._journal)
        if self._connection is None and snapshot.engine:
            self._connection = _connect(self.run, snapshot.engine, None)
        if self._connection:
            self._receive(self._connection)
        return replace(snapshot, progress=self._progress)

    def _receive(self, connection: socket.socket) -> None:
        try:
            while chunk := connection.recv(MESSAGE_BYTES, socket.MSG_DONTWAIT):
                *lines, self._unread = (self._unread + chunk).split(b"\n")
                if lines:
                    self._progress = json.loads(lines[-1]).get("progress")
        except BlockingIOError:
            return
        except OSError:
            pass
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._unread, self._progress = None, b"", None
