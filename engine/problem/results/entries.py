"""What a table and a plate both lead to: an entry for each cell that should hold a reading."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Bools, Floats
from engine.errors import InputError
from engine.problem.readings import Readings
from engine.problem.results.task import BLANK, Task


@dataclass(frozen=True, eq=False)
class Entries:
    """A missing value is NaN in `readings`. `spread` is the SD of the readings behind a mean, or NaN.

    `refusal` says where an entry's value is, or with True its time, and what is wrong with it.
    """

    name: str
    rows: int
    readings: Readings
    refusal: Callable[[str, int, bool], InputError]
    is_mean: Bools
    spread: Floats

    def refuse(self, faulty: Bools, cause: str, of_time: bool = False) -> None:
        if faulty.any():
            raise self.refusal(cause, int(faulty.argmax()), of_time)


def less_blanks(task: Task, entries: Entries) -> Entries:
    """Blanks are averaged at each time. Where a reading's time has none, those around it stand in."""
    readings = entries.readings
    is_blank = readings.perturbation == BLANK
    if not is_blank.any():
        return entries
    values = readings.value.copy()
    for name in task.ordered:
        own = (readings.observable == name) & ~np.isnan(readings.time)
        blanks = own & is_blank & np.isfinite(values + readings.time) & (readings.censored == 0)
        if blanks.any():
            times, at = np.unique(readings.time[blanks], return_inverse=True)
            means = np.bincount(at, values[blanks]) / np.bincount(at)
            values[own] -= np.interp(readings.time[own], times, means)
            task.notes.append(
                f"The blanks' mean is subtracted from {name}, time by time ({means.mean():.3g} on average)."
            )
        elif not np.isnan(values[own]).all():
            raise InputError(
                f"{entries.name}: the blanks have no readings of {name}, so none can be subtracted."
            )
    return replace(entries, readings=replace(readings, value=values))
