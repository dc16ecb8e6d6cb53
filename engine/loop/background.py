"""The background engine: `python -P -m engine.loop.background RUN [SCHEDULER]`, started by a client.

It reads one request from stdin and answers on stdout. Then it stays if there is work to do.
"""

import logging
import os
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress

from engine.desk.handlers import handle
from engine.desk.held import HeldRun, hold
from engine.errors import InputError
from engine.link import protocol as asks
from engine.link.protocol import RETRY, ClientRequest, answer, read_hello
from engine.loop.loop import Loop
from engine.loop.rounds import Rounds
from engine.loop.server import Server
from engine.loop.signals import interrupt_on_signals
from engine.record.lock import BusyError, LostError
from engine.record.run import RunDirectory
from engine.record.state import RunState

# A lab takes days, and a waiting engine only holds memory. The next request starts another.
LINGER_SECONDS = 3600.0

log = logging.getLogger("engine")


def main(path: str, scheduler: str | None = None) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s [%(process)d] %(message)s")
    log.setLevel(logging.INFO)
    interrupt_on_signals()
    client = _Starter()
    try:
        request = read_hello(sys.stdin.buffer.readline())
        assert request is not None
        with hold(RunDirectory(path)) as held:
            held.listeners.append(lambda state: log.info("%a", state.events[-1].describe()))
            was_interrupted = held.state.has_work
            reply = handle(held, request)
            if _is_wanted(held.state, request, was_interrupted):
                _serve(held, scheduler, lambda: client.tell(answer(reply)))
        client.tell(answer(reply))
    except BusyError:
        client.tell(RETRY)
    except LostError as error:
        client.tell(answer(error))
        log.error("%s", error)
    except KeyboardInterrupt:
        log.info("Interrupted")
    except Exception as error:
        client.tell(answer(error))
        if not isinstance(error, InputError):
            log.exception("The engine failed")


class _Starter:
    """Has the pipe to itself: whatever libraries print goes to the log."""

    def __init__(self) -> None:
        self._pipe = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)

    def tell(self, line: bytes) -> None:
        if not self._pipe.closed:
            with suppress(BrokenPipeError), self._pipe:
                self._pipe.write(line)


def _is_wanted(state: RunState, request: ClientRequest, was_interrupted: bool) -> bool:
    if isinstance(request, asks.Resume | asks.Continue):
        return not state.ended
    # An interrupted run may be waiting for a batch job, and a setting is no reason to take it up here.
    only_looked = getattr(request, "preview", False) or (was_interrupted and isinstance(request, asks.Set))
    return state.has_work and not only_looked


def _serve(held: HeldRun, scheduler: str | None, on_ready: Callable[[], None]) -> None:
    with closing(Rounds(scheduler)) as rounds, Server(held).running() as server:
        loop = Loop(held, rounds, server.report)
        interrupt_on_signals(loop.interrupt)
        on_ready()
        needed_at = time.time()

        def is_done(state: RunState) -> bool:
            nonlocal needed_at
            if state.has_work or server.is_watched:
                needed_at = time.time()
            idle = time.time() - max(needed_at, state.events[-1].at)
            return state.ended or idle > LINGER_SECONDS

        loop.run(is_done)


if __name__ == "__main__":
    main(*sys.argv[1:])
