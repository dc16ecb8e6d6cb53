"""A file's times, in the model's unit and counted from the start of the experiment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.problem.results.task import Task
from engine.record.options import Remedy, UnsettledError
from engine.tables.cells import Cell, read_cell
from engine.tables.times import CLOCK, MOMENT, TWO_FIELDS, Stamp, stamp
from engine.tables.units import SECONDS, rounded, same_unit, seconds_in

_DAY = SECONDS["d"]
_NEAR = 0.03  # a sample may be this share late or early, and still be the one that was ordered
_MOST = 0.8
_FEWEST = 3  # times: fewer can look like anything
_SPAN = 5  # the closest units of time, days and weeks, differ by more than this
_MORNING = 5 * 3600  # a clock that starts later may show the time of day
_UNITS = ("min", "h", "s", "d", "week", "ms")
_ANY_UNIT = Remedy("time-unit", "UNIT", is_pattern=True)
_ZERO = Remedy("time-zero", "TIME", is_pattern=True)


@dataclass(frozen=True)
class Clock:
    """Reads the times at `place`. `stated` is the unit of their heading, if it has one."""

    task: Task
    place: str
    stated: str = ""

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
        if self.task.problem.time_unit is None:
            return self._as_they_are(values, kinds)
        named = self._named()
        if not named and kinds <= {""}:
            return self._unnamed(values)
        seconds = np.where(units == "", values * seconds_in(named or "s"), values)
        for kind in kinds - {"", CLOCK, MOMENT}:
            size = self._first_field(values[units == kind], named) if kind == TWO_FIELDS else SECONDS[kind]
            seconds[units == kind] *= size
        if ("" in kinds and not named) or (MOMENT in kinds and len(kinds) > 1):
            raise InputError(
                f"{self.place}: only some of the times have a unit or a date. Write them all alike."
            )
        times = self._in_model_unit(self._from_start(seconds, kinds))
        given = sorted({kind or named for kind in kinds} - {MOMENT, TWO_FIELDS})
        if others := [unit for unit in given if unit == CLOCK or seconds_in(unit) != self._unit]:
            self.task.notes.append(
                f"Times are converted from {', '.join(others)} to {self.task.problem.time_unit}."
            )
        return times

    @property
    def _unit(self) -> float:
        return seconds_in(self.task.problem.time_unit or "")

    @property
    def _ordered(self) -> Floats:
        return _positive(self.task.times)

    def _in_model_unit(self, seconds: Floats) -> Floats:
        return rounded(seconds / self._unit)

    def _named(self) -> str:
        said = self.task.options.time_unit
        try:
            size = seconds_in(self.stated) if self.stated else None
        except InputError as error:
            if said:
                return said
            raise UnsettledError(
                f"{self.place}: {error} Say what it is with {_ANY_UNIT}.", _ANY_UNIT
            ) from None
        if said and size and seconds_in(said) != size:
            raise InputError(f"{self.place}: the file says that times are in {self.stated}, not in {said}.")
        return said or self.stated

    def _as_they_are(self, values: Floats, kinds: set[str]) -> Floats:
        """The campaign has no unit of time, so nothing can be converted."""
        task, units = self.task, {kind or self.stated for kind in kinds}
        remedy = (
            'State the model\'s unit in the campaign, as in time_unit = "h" (in a run, with `eden amend`).'
        )
        if (
            task.options.time_unit
            or task.options.time_zero
            or len(units) > 1
            or units & {CLOCK, TWO_FIELDS, MOMENT}
        ):
            raise InputError(
                f"{self.place}: these times cannot be converted, as the model has no unit of time. {remedy}"
            )
        unit = units.pop() if units else ""
        ratios = [ratio**sign for ratio in (60.0, 24.0, 3600.0) for sign in (1, -1)]
        is_suspect = self._is_far(values) or any(self._is_ordered_in(values, ratio) for ratio in ratios)
        if is_suspect and "time" not in task.options.columns:
            cause = (
                f"times{f' in {unit!r}' if unit else ''} run to {_positive(values)[-1]:g}{self._against()}"
            )
            task.doubt(InputError(f"{self.place}: {cause}, so they look like another unit. {remedy}"))
        if unit:
            task.notes.append(
                f"Times are in {unit}, and the campaign has no 'time_unit': it is taken to be {unit}."
            )
        return values

    def _unnamed(self, values: Floats) -> Floats:
        """They are in the model's unit, or in that of the last file like this, unless they look otherwise."""
        task, own = self.task, str(self.task.problem.time_unit)
        fits = _share(values, self._ordered) >= _MOST
        unit = own if fits else task.usual_time_unit or own
        times = self._in_model_unit(self._from_start(values * seconds_in(unit), set(), unit))
        units = [each for each in _UNITS if self._is_ordered_in(times, SECONDS[each] / seconds_in(unit))]
        if units or self._is_far(times):
            remedy = Remedy("time-unit", units[0]) if len(units) == 1 else _ANY_UNIT
            cause = (
                f"the times name no unit, and run to {_positive(values)[-1]:g}{self._against()} "
                f"{own if len(self._ordered) else ''}"
            )
            guess = (
                f"They look like times in {units[0]}. If so, say"
                if len(units) == 1
                else "Say what they are in with"
            )
            choices = [Remedy("time-unit", each) for each in _UNITS[:4] if [each] != units]
            task.doubt(UnsettledError(f"{self.place}: {cause.strip()}. {guess} {remedy}.", remedy, *choices))
        if not same_unit(unit, own):
            task.notes.append(
                f"Times are taken to be in {unit}, as in the last file like this, and converted to {own}."
            )
        elif not fits and len(_positive(values)):
            task.notes.append(f"The times name no unit, and are taken to be in {own}.")
        return values if same_unit(unit, own) and not task.options.time_zero else times

    def _against(self) -> str:
        return f", but those ordered run to {self._ordered[-1]:g}" if len(self._ordered) else ""

    def _is_far(self, times: Floats) -> bool:
        """Far longer than was ordered; or far shorter, and not just the first of the ordered times."""
        own, ordered = _positive(times), self._ordered
        if not (len(own) and len(ordered)):
            return False
        is_short = own[-1] < ordered[-1] / _SPAN and len(own) >= _FEWEST and _share(own, ordered) < 0.5
        return bool(own[-1] > _SPAN * ordered[-1] or is_short)

    def _is_ordered_in(self, times: Floats, factor: float) -> bool:
        """Whether the times, multiplied so, are the ordered ones, or for data in hand the menu's."""
        own = _positive(times)
        menu = (
            {id(s.times): s.times for each in self.task.problem.experiments.values() for s in each.series[:1]}
            if not len(self._ordered)
            else {}
        )
        ordered = _positive(np.concatenate([self._ordered, *menu.values()]))
        if (
            factor == 1
            or not (len(own) and len(ordered))
            or not 1 / _SPAN < own[-1] * factor / ordered[-1] < _SPAN
        ):
            return False
        if 1 / _SPAN < own[-1] / ordered[-1] < _SPAN or _share(own, ordered) >= _MOST:
            return False
        covers = not menu and _share(ordered, own * factor) >= _MOST and own[-1] * factor < 2 * ordered[-1]
        return covers or (len(own) >= min(_FEWEST, len(ordered)) and _share(own * factor, ordered) >= _MOST)

    def _first_field(self, values: Floats, named: str) -> float:
        """The seconds in the 1 of "1:30"."""
        fitting = [
            u for u in ("h", "min") if _share(values * SECONDS[u] / self._unit, self._ordered) >= _MOST
        ]
        if named:
            fitting = [unit for unit in ("h", "min") if SECONDS[unit] == seconds_in(named)]
        elif self.task.options.time_zero or (not fitting and self._shifted(values * 3600) is not None):
            fitting = ["h"]
        if len(fitting) != 1:
            choices = Remedy("time-unit", "h"), Remedy("time-unit", "min")
            cause = (
                "1:30 may be hours and minutes, or minutes and seconds. "
                f"Give the unit of the 1 with {_ANY_UNIT}."
            )
            raise UnsettledError(f"{self.place}: {cause}", _ANY_UNIT, *choices)
        self.task.notes.append(f"Times are read as {'h:mm' if fitting == ['h'] else 'mm:ss'}.")
        return SECONDS[fitting[0]]

    def _from_start(self, seconds: Floats, kinds: set[str], unit: str = "") -> Floats:
        """A clock may show the time since the start, or the time of day."""
        task, is_clock = self.task, bool(kinds & {CLOCK, TWO_FIELDS, MOMENT})
        finite = seconds[np.isfinite(seconds)]
        within_a_day = is_clock and len(finite) > 0 and finite.max() < _DAY
        if task.options.time_zero:
            task.notes.append(f"Times are counted from {task.options.time_zero}.")
            elapsed = seconds - self._zero(unit, is_dated=MOMENT in kinds and not within_a_day)
            return elapsed % _DAY if within_a_day and _crosses_midnight(finite) else elapsed
        distinct = np.unique(finite)
        starts_late = within_a_day and distinct[0] >= max(
            _MORNING, 2 * np.diff(distinct, append=distinct[-1] + _DAY).min()
        )
        may_be_daytime = (
            MOMENT in kinds or starts_late or (within_a_day and self._shifted(seconds) is not None)
        )
        if not may_be_daytime or (
            MOMENT not in kinds
            and _share(seconds / self._unit, self._ordered) >= _MOST
            and self._shifted(seconds) is None
        ):
            return seconds
        if (shifted := self._shifted(seconds)) is not None:
            task.notes.append(
                "The times are those of a clock. The first is taken as the first that was ordered."
            )
            return shifted
        elapsed = "" if MOMENT in kinds else " (0, if they do count from the start)"
        raise UnsettledError(
            f"{self.place}: these look like times of day. Say when the experiment began with "
            f"{_ZERO}{elapsed}.",
            _ZERO,
        )

    def _shifted(self, seconds: Floats) -> Floats | None:
        """Counted so that the first is the first ordered time, if only that makes them the ordered ones."""
        ordered, finite = self.task.times[np.isfinite(self.task.times)], seconds[np.isfinite(seconds)]
        if (
            min(len(ordered), len(np.unique(finite))) < _FEWEST
            or finite.min() - ordered[0] * self._unit < 3600
        ):
            return None
        elapsed = (seconds - finite[0]) % _DAY if _crosses_midnight(finite) else seconds - finite.min()
        shifted = elapsed + ordered[0] * self._unit
        is_whole = (
            _share(ordered, shifted / self._unit) >= _MOST and _share(shifted / self._unit, ordered) >= _MOST
        )
        return shifted if is_whole and _share(seconds / self._unit, ordered) < _MOST else None

    def _zero(self, unit: str, is_dated: bool) -> float:
        text = str(self.task.options.time_zero)
        found = stamp(text) or Stamp(text, unit or self._named() or str(self.task.problem.time_unit))
        try:
            value = read_cell(found.number, lambda: {"decimal ."})[0]
        except ValueError:
            value = np.nan
        if not np.isfinite(value) or is_dated != (found.unit == MOMENT and value >= _DAY):
            raise InputError(f"{self.place}: write the start '{text}' as the file writes its times.")
        return (
            value * {CLOCK: 1, MOMENT: 1, TWO_FIELDS: 3600}.get(found.unit)
            if found.unit in (CLOCK, MOMENT, TWO_FIELDS)
            else value * seconds_in(found.unit)
        )


def _crosses_midnight(seconds: Floats) -> bool:
    """Whether times of day, in the file's order, fall back to before the first."""
    return bool(seconds.max() < _DAY and seconds.min() < seconds[0] and (np.diff(seconds) < -_DAY / 2).any())


def _positive(times: Floats) -> Floats:
    return np.unique(times[np.isfinite(times) & (times > 0)])


def _share(times: Floats, among: Floats) -> float:
    """Of the distinct times after 0, the share that is near one of the others."""
    times, among = _positive(times), _positive(among)
    if not (len(times) and len(among)):
        return 0.0
    after = np.searchsorted(among, times).clip(max=len(among) - 1)
    gaps = np.minimum(abs(among[after] - times), abs(among[(after - 1).clip(0)] - times))
    return float(np.mean(gaps <= _NEAR * times))
