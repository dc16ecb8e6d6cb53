"""SIGINT and SIGTERM end an engine at once, and leave its run resumable."""

import signal
from collections.abc import Callable
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def interrupt_on_signals(notify: Callable[[], None] = lambda: None) -> None:
    """The first raises KeyboardInterrupt. A second one kills, which the journal also survives."""

    def handler(number: int, frame: FrameType | None) -> None:
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        notify()
        raise KeyboardInterrupt

    for each in _SIGNALS:
        signal.signal(each, handler)
