"""The times that were ordered, and whether a file's times look like them."""

from functools import cached_property

import numpy as np

from engine.arrays import Floats
from engine.problem.results.task import Task
from engine.tables.units import SECONDS

DAY = SECONDS["d"]

_NEAR = 0.03  # a sample may be this share late or early, and still be the one that was ordered
_MOST = 0.8
_FEWEST = 3  # times: fewer can look like anything
_SPAN = 5  # the closest units of time, days and weeks, differ by more than this


class OrderedTimes:
    """Times are in the model's unit. Time 0 is the same in every unit, so it is no evidence."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.ordered = positive(task.times)

    def has(self, times: Floats) -> bool:
        return _share(times, self.ordered) >= _MOST

    def against(self, times: Floats, unit: str = "") -> str:
        ordered = f", but those ordered run to {self.ordered[-1]:g} {unit}" if len(self.ordered) else ""
        return f"run to {positive(times)[-1]:g}{ordered}".strip()

    def is_far_from(self, times: Floats) -> bool:
        """They run far longer; or far shorter, and are not just the first of the ordered times."""
        own, ordered = positive(times), self.ordered
        if not (len(own) and len(ordered)):
            return False
        is_short = own[-1] < ordered[-1] / _SPAN and len(own) >= _FEWEST and _share(own, ordered) < 0.5
        return bool(own[-1] > _SPAN * ordered[-1] or is_short)

    def has_only_if_scaled(self, times: Floats, factor: float) -> bool:
        """Data in hand were not ordered, so they are held against the times on the menu."""
        own, ordered = positive(times), self.ordered if len(self.ordered) else self._on_the_menu
        if not (len(own) and len(ordered)) or _share(own, ordered) >= _MOST:
            return False
        span = own[-1] / ordered[-1]
        if 1 / _SPAN < span < _SPAN or not 1 / _SPAN < span * factor < _SPAN:
            return False
        covers = len(self.ordered) > 0 and span * factor < 2 and _share(ordered, own * factor) >= _MOST
        return bool(
            covers or (len(own) >= min(_FEWEST, len(ordered)) and _share(own * factor, ordered) >= _MOST)
        )

    def shifted(self, seconds: Floats, unit: float) -> Floats | None:
        """Times by a clock, counted so that the first is the first ordered time. None unless that, and only
        that, makes them the ordered ones. `unit` is the model's, in seconds."""
        ordered, finite = self._task.times[np.isfinite(self._task.times)], seconds[np.isfinite(seconds)]
        if min(len(ordered), len(np.unique(finite))) < _FEWEST or self.has(seconds / unit):
            return None
        elapsed = (seconds - finite[0]) % DAY if crosses_midnight(finite) else seconds - finite.min()
        shifted = elapsed + ordered[0] * unit
        # A reader that starts a little late still counts from the start.
        is_late = np.nanmax(abs(shifted - seconds)) >= SECONDS["h"]
        return (
            shifted
            if is_late and self.has(shifted / unit) and _share(ordered, shifted / unit) >= _MOST
            else None
        )

    @cached_property
    def _on_the_menu(self) -> Floats:
        by_assay = {each.assay: each.series[0].times for each in self._task.problem.experiments.values()}
        return positive(np.concatenate([[], *by_assay.values()]))


def crosses_midnight(seconds: Floats) -> bool:
    """Whether times of day, in the file's order, fall back to before the first."""
    return bool(seconds.max() < DAY and seconds.min() < seconds[0] and (np.diff(seconds) < -DAY / 2).any())


def positive(times: Floats) -> Floats:
    return np.unique(times[np.isfinite(times) & (times > 0)])


def _share(times: Floats, among: Floats) -> float:
    """Of the distinct times after 0, the share that is near one of the others."""
    times, among = positive(times), positive(among)
    if not (len(times) and len(among)):
        return 0.0
    after = np.searchsorted(among, times).clip(max=len(among) - 1)
    gaps = np.minimum(abs(among[after] - times), abs(among[(after - 1).clip(0)] - times))
    return float(np.mean(gaps <= _NEAR * times))
