"""A file's times, in the model's unit and counted from the start of the experiment."""

from collections.abc import Callable, Sequence

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.problem.results.schedule import DAY, OrderedTimes, crosses_midnight, positive
from engine.problem.results.task import Task
from engine.record.options import Remedy, UnsettledError
from engine.tables.cells import Cell, CellError, read_cell
from engine.tables.times import CLOCK, MOMENT, TWO_FIELDS, Stamp, stamp
from engine.tables.units import SECONDS, rounded, same_unit, seconds_in

_CLOCKS = {CLOCK: 1, MOMENT: 1, TWO_FIELDS: SECONDS["h"]}  # the seconds in each of their values
_MORNING = 5 * SECONDS["h"]  # a clock that starts later may show the time of day
_UNITS = ("min", "h", "s", "d", "week", "ms")
_RATIOS = (60, 1 / 60, 24, 1 / 24, 3600, 1 / 3600)  # between the usual units
_ANY_UNIT = Remedy("time-unit", "UNIT", is_pattern=True)
_ZERO = Remedy("time-zero", "TIME", is_pattern=True)


class Clock:
    """Reads the times at `place`. `stated` is the unit of their heading, if it has one."""

    def __init__(self, task: Task, place: str, stated: str = "") -> None:
        self._task, self._place, self._stated = task, place, stated
        self._schedule, self._own = OrderedTimes(task), task.problem.time_unit or ""
        self._seconds = seconds_in(self._own) if self._own else np.nan

    def read(self, cells: Sequence[Cell], number: Callable[[int, Cell], float]) -> Floats:
        """`number` reads a plain number, given the index of the cell that it is from."""
        known: dict[Cell, tuple[float, str]] = {}
        for index, cell in enumerate(cells):
            if cell not in known:
                found = stamp(cell) or Stamp(cell, "")
                known[cell] = number(index, found.number), found.unit
        values, units = (
            np.array([known[cell][0] for cell in cells]),
            np.array([known[cell][1] for cell in cells]),
        )
        # Nothing and for ever are the same in every unit.
        kinds = set(units[(units != "") | (np.isfinite(values) & (values != 0))].tolist())
        if not self._own:
            return self._as_they_are(values, kinds)
        named = self._named()
        if named or kinds - {""}:
            self._task.units["time"] = self._own
        if not named and kinds <= {""}:
            return self._unnamed(values)
        if ("" in kinds and not named) or (MOMENT in kinds and len(kinds) > 1):
            raise self._refusal("only some of the times have a unit or a date. Write them all alike.")
        seconds = np.where(units == "", values * seconds_in(named or "s"), values)
        for kind in kinds - {"", CLOCK, MOMENT}:
            own = units == kind
            seconds[own] *= self._first_field(values[own], named) if kind == TWO_FIELDS else SECONDS[kind]
        given = sorted({kind or named for kind in kinds} - {MOMENT, TWO_FIELDS})
        if others := [unit for unit in given if unit == CLOCK or seconds_in(unit) != self._seconds]:
            self._task.notes.append(f"Times are converted from {', '.join(others)} to {self._own}.")
        return rounded(self._from_start(seconds, kinds, named or self._own) / self._seconds)

    def _refusal(self, cause: str, *remedies: Remedy) -> InputError:
        message = f"{self._place}: {cause}"
        return UnsettledError(message, *remedies) if remedies else InputError(message)

    def _named(self) -> str:
        said = self._task.options.time_unit
        try:
            size = seconds_in(self._stated) if self._stated else None
        except InputError as error:
            if not said:
                self._task.doubt(self._refusal(f"{error} Say what it is with {_ANY_UNIT}.", _ANY_UNIT))
            return said or ""
        if said and size and seconds_in(said) != size:
            raise self._refusal(f"the file says that times are in {self._stated}, not in {said}.")
        return said or self._stated

    def _as_they_are(self, values: Floats, kinds: set[str]) -> Floats:
        """The campaign has no unit of time, so nothing can be converted."""
        task, schedule, units = self._task, self._schedule, {kind or self._stated for kind in kinds}
        advice = (
            'State the unit of time in the campaign, as in time_unit = "h" (in a run, with `eden amend`).'
        )
        if task.options.time_unit or task.options.time_zero or len(units) > 1 or units & _CLOCKS.keys():
            raise self._refusal(
                f"these times cannot be converted, as the model has no unit of time. {advice}"
            )
        unit = units.pop() if units else ""
        is_suspect = schedule.is_far_from(values) or any(
            schedule.has_only_if_scaled(values, r) for r in _RATIOS
        )
        if is_suspect and "time" not in task.options.columns:
            times = f"times in '{unit}'" if unit else "the times"
            cause = f"{times} {schedule.against(values)}, so their unit may not be the model's."
            task.doubt(
                self._refusal(f"{cause} {advice} Then name the file's, as in the heading 'time (min)'.")
            )
        if unit:
            task.units["time"] = unit
            task.notes.append(
                f"Times are in {unit}, and the campaign has no 'time_unit': they are not converted."
            )
        return values

    def _unnamed(self, values: Floats) -> Floats:
        """They are in the model's unit, or in that of the last file like this, unless they look otherwise."""
        task, schedule = self._task, self._schedule
        unit = self._own if schedule.has(values) else task.usual_time_unit or self._own
        size, is_own = seconds_in(unit), same_unit(unit, self._own)
        times = values
        if task.options.time_zero or not is_own:
            times = rounded(self._from_start(values * size, set(), unit) / self._seconds)
        fitting = [each for each in _UNITS if schedule.has_only_if_scaled(times, SECONDS[each] / size)]
        if fitting or schedule.is_far_from(times):
            cause = f"the times name no unit, and {schedule.against(values, self._own)}."
            remedy, advice = _ANY_UNIT, "Say what they are in with"
            if len(fitting) == 1:
                remedy, advice = (
                    Remedy("time-unit", fitting[0]),
                    f"They look like times in {fitting[0]}. If so, say",
                )
            choices = [Remedy("time-unit", each) for each in _UNITS[:4] if [each] != fitting]
            task.doubt(self._refusal(f"{cause} {advice} {remedy}.", remedy, *choices))
        if not is_own:
            task.units["time"] = self._own
            task.notes.append(
                f"Times are taken to be in {unit}, as in the last file like this, and converted."
            )
        elif len(positive(values)) and not schedule.has(values):
            task.notes.append(f"The times name no unit, and are taken to be in {self._own}.")
        return times

    def _first_field(self, values: Floats, named: str) -> float:
        """The seconds in the 1 of "1:30"."""
        schedule, hour = self._schedule, SECONDS["h"]
        fitting = [unit for unit in ("h", "min") if schedule.has(values * SECONDS[unit] / self._seconds)]
        if named:
            fitting = [unit for unit in ("h", "min") if SECONDS[unit] == seconds_in(named)]
        elif self._task.options.time_zero or (
            not fitting and schedule.shifted(values * hour, self._seconds) is not None
        ):
            fitting = ["h"]
        if len(fitting) != 1:
            cause = (
                "1:30 may be hours and minutes, or minutes and seconds. "
                f"Give the unit of the 1 with {_ANY_UNIT}."
            )
            raise self._refusal(cause, _ANY_UNIT, Remedy("time-unit", "h"), Remedy("time-unit", "min"))
        self._task.notes.append(f"Times are read as {'h:mm' if fitting == ['h'] else 'mm:ss'}.")
        return SECONDS[fitting[0]]

    def _from_start(self, seconds: Floats, kinds: set[str], unit: str) -> Floats:
        """A clock may show the time since the start, or the time of day. `unit` is that of a plain number."""
        task, finite = self._task, seconds[np.isfinite(seconds)]
        within_a_day = bool(kinds & _CLOCKS.keys()) and len(finite) > 0 and finite.max() < DAY
        if task.options.time_zero:
            task.notes.append(f"Times are counted from {task.options.time_zero}.")
            elapsed = seconds - self._zero(unit, is_dated=MOMENT in kinds and not within_a_day)
            return elapsed % DAY if within_a_day and crosses_midnight(finite) else elapsed
        if not (within_a_day or MOMENT in kinds):
            return seconds
        if (shifted := self._schedule.shifted(seconds, self._seconds)) is not None:
            task.notes.append(
                "The times are those of a clock. The first is taken as the first that was ordered."
            )
            return shifted
        distinct = np.unique(finite)
        starts_late = distinct[0] >= max(_MORNING, 2 * min(np.diff(distinct), default=0))
        if MOMENT not in kinds and (self._schedule.has(seconds / self._seconds) or not starts_late):
            return seconds
        or_none = "" if MOMENT in kinds else " (0, if they do count from the start)"
        raise self._refusal(
            f"these look like times of day. Say when the experiment began with {_ZERO}{or_none}.", _ZERO
        )

    def _zero(self, unit: str, is_dated: bool) -> float:
        text = str(self._task.options.time_zero)
        found = stamp(text) or Stamp(text, unit)
        try:
            value = read_cell(found.number, lambda: {"decimal ."})[0]
        except CellError:
            value = np.nan
        if not np.isfinite(value) or is_dated != (found.unit == MOMENT and value >= DAY):
            raise self._refusal(f"write the start '{text}' as the file writes its times.")
        return value * (_CLOCKS.get(found.unit) or seconds_in(found.unit))
