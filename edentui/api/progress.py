"""A progress bar for whoever is waiting at a notebook or a prompt."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edentui.terminal import wording
from edentui.terminal.text import plain
from engine.record.reports import Progress

_DELAY = 0.5  # seconds: quicker work shows no bar
_wanted: bool | None = None


def show_progress(wanted: bool | None = True) -> None:
    """Turns progress bars on or off. By default, and with None, they show in a notebook and on a terminal."""
    global _wanted
    _wanted = wanted


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress | None], None]]:
    """Gives the function that moves it."""
    is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    if not (is_watched if _wanted is None else _wanted):
        yield lambda progress: None
        return

    from tqdm import tqdm

    shape = "{desc:<9} {percentage:3.0f}% |{bar:30}| {elapsed}{postfix}"
    with tqdm(total=1.0, bar_format=shape, delay=_DELAY, leave=False, miniters=0) as bar:

        def move(progress: Progress | None) -> None:
            if progress:
                bar.set_description_str(plain(f"{progress['phase']} {progress.get('model', '')}"), False)
                bar.set_postfix_str(wording.activity(progress), refresh=False)
                bar.n = min(max(progress["fraction"], 0.0), 1.0)
                bar.update(0)

        yield move
