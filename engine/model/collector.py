"""Keeps Python's cycle collector out of work that makes a great many formulas."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Formulas hold no cycles, so most of them are freed unseen. Also a decorator.

    Otherwise their mere number sets off full collections, each of which walks all that was ever imported.
    That was a quarter of the time to a large model's first curve.
    """
    if not gc.isenabled():  # the thread that paused it may be about to resume it, so it is left alone
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
