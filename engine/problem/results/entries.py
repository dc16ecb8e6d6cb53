"""What a table and a plate both lead to: an entry for each cell that should hold a reading."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Bools, Floats
from engine.errors import InputError
from engine.problem.readings import Readings
from engine.problem.results.task import BLANK, Task, unconverted
from engine.record.options import Remedy, UnsettledError
from engine.tables.units import convert, same_unit

_TRANSFORMED = re.compile(r"\b(log\d*|ln)\b|[x×*] ?10|10\^|\b1e|\b1000s?\b", re.IGNORECASE)
_AMOUNT = re.compile(r"[\d.,]+ ?(?!nm\b)[^\W\d]")  # "10 mM", but neither "1/h" nor a wavelength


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


class Units:
    """Converts values to their observable's unit. Where it has none, the file must keep to one."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._seen: dict[str, str] = {}

    def convert(self, values: Floats, observable: str, unit: str, place: str) -> Floats:
        task, own = self._task, self._task.problem.units.get(observable)
        if _TRANSFORMED.search(unit) and not (own and same_unit(unit, own)):
            raise InputError(
                f"{place}: '{unit}' suggests transformed values. Give {observable} as the model has it."
            )
        if _AMOUNT.match(unit) and not (own and same_unit(unit, own)):
            raise InputError(f"{place}: '{unit}' is an amount, not a unit. Give a dose a column of its own.")
        if own is None:
            return self._as_it_is(values, observable, unit, place)
        if not unit or same_unit(unit, own):
            return values
        try:
            values = convert(values, unit, own)
        except InputError as error:
            raise InputError(f"{place}: {error} Give {observable} in {own}.") from None
        task.notes.append(f"{observable} is converted from {unit} to {own}.")
        return values

    def of_condition(self, values: Floats, name: str, unit: str, place: str, heading: str) -> Floats:
        """With nothing to convert to, a unit may be any multiple of the model's. So the values must be the
        ordered ones, or the user must vouch for them."""
        task, experiment = self._task, self._task.experiment
        if not unit:
            return values
        values = self.convert(values, name, unit, place)
        ordered = np.ravel(experiment.sweep.get(name, experiment.settings.get(name, [])))
        is_vouched = unit in heading and heading in task.options.columns.get(name, ())
        if not (
            name in task.problem.units or is_vouched or np.isin(values[~np.isnan(values)], ordered).all()
        ):
            remedies = [Remedy("column", f"{name}={heading}")] if unit in heading else []
            cause = (
                f"it is in {unit}, but the campaign does not say which unit the model has {name} in. State "
                f'the model\'s, as in units.{name} = "UNIT", and the column is converted.'
            )
            cause += "".join(f" If the model has it in {unit} too: {remedy}." for remedy in remedies)
            task.doubt(UnsettledError(f"{place}: {cause}", *remedies))
        return values

    def _as_it_is(self, values: Floats, observable: str, unit: str, place: str) -> Floats:
        if not same_unit(first := self._seen.setdefault(observable, unit), unit):
            raise InputError(
                f"{place}: {observable} comes both as '{first}' and as '{unit}'. "
                "Replicates must share a unit, "
                "unless the campaign gives the observable a 'unit' to convert to."
            )
        if unit:
            self._task.notes.append(unconverted(observable, unit))
        return values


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
