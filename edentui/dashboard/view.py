"""What the dashboard shows at one moment, and how it follows from the snapshots of a run."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from engine.errors import InputError
from engine.record.events import Fitted
from engine.record.lock import Engine
from engine.record.reports import FitProgress, Progress, Summary, TreeReport
from engine.record.run import RunDirectory, Snapshot
from engine.record.state import RunState

TROUBLES = (InputError, OSError)  # a refusal, an engine out of reach, a file that cannot be read


@dataclass(frozen=True)
class View:
    run: RunDirectory
    state: RunState  # one object, which grows: `revision` tells whether it has changed
    revision: int
    status: str
    engine: Engine | None
    progress: Progress | None
    summary: Summary | None
    tree: TreeReport | None  # of the search under way, or else of the last one
    walk_rate: float | None  # walks per second in that search
    why_idle: list[str]  # why nothing more is proposed, though money is left
    trouble: str = ""  # why the run can no longer be read

    @property
    def fit(self) -> Fitted | None:
        return self.state.fits[-1] if self.state.fits else None

    @property
    def is_searching(self) -> bool:
        return self.progress is not None and "tree" in self.progress

    @property
    def is_fitting(self) -> bool:
        return self.progress is not None and "fit" in self.progress

    @property
    def fitting(self) -> FitProgress | None:
        """Of the fit under way, or else of the last one."""
        if self.progress and "fit" in self.progress:
            return self.progress["fit"]
        return self.summary["fit"] if self.summary else None

    @property
    def is_elsewhere(self) -> bool:
        return self.engine is not None and not self.engine.is_here

    @property
    def is_connected(self) -> bool:
        return not (self.trouble or self.is_elsewhere)


class Watcher:
    """Reads each stored summary and search once."""

    def __init__(self, run: RunDirectory, read: Callable[[], Snapshot]) -> None:
        self._run, self._read = run, read
        self._summary: tuple[Fitted, Summary] | None = None
        self._why_idle: tuple[int, list[str]] = (0, [])  # as of so many events
        self._count: tuple[float, int | None] = (0.0, None)
        self._rate: float | None = None
        self.view = self._look()

    def refresh(self) -> None:
        try:
            self.view = self._look()
        except TROUBLES as error:
            self.view = replace(self.view, progress=None, trouble=str(error))

    def _look(self) -> View:
        snapshot = self._read()
        state = snapshot.state
        working = snapshot.status in ("fitting", "designing", "paused")
        progress = snapshot.progress if working else None
        tree = progress.get("tree") if progress else None
        rate = self._live_rate(tree["walks"] if tree else None)
        if tree is None:
            tree, rate = self._last_search(state)
        if state.fits and not (self._summary and self._summary[0] == state.fits[-1]):
            self._summary = state.fits[-1], self._run.summary(state.fits[-1])
        if self._why_idle[0] != len(state.events):
            self._why_idle = len(state.events), self._run.why_idle(state)
        summary = self._summary[1] if self._summary and state.fits else None
        return View(
            self._run,
            state,
            len(state.events),
            snapshot.status,
            snapshot.engine,
            progress,
            summary,
            tree,
            rate,
            self._why_idle[1],
        )

    def _last_search(self, state: RunState) -> tuple[TreeReport | None, float | None]:
        for search in reversed(state.searches):
            if search.offers and search.advice:
                tree = self._run.advice(search.advice)["tree"]
                return tree, tree["walks"] / search.seconds if tree and search.seconds > 0 else None
        return None, None

    def _live_rate(self, walks: int | None) -> float | None:
        """Counts come in bursts, so a rate stands until they move again."""
        now, (then, before) = time.monotonic(), self._count
        if walks != before:
            self._rate = (walks - before) / (now - then) if walks and before and walks > before else None
            self._count = now, walks
        return self._rate
