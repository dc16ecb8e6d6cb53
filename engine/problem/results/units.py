"""The units of a result's values: converted to the campaign's, or else the same in all results."""

import re
from collections.abc import Iterable

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.problem.observation import DataSet
from engine.problem.results.task import Task
from engine.record.options import Remedy, UnsettledError
from engine.tables.units import convert, is_equivalent, same_unit

_TRANSFORMED = re.compile(r"\b(log\d*|ln)\b|[x×*] ?10|10\^|\b1e|\b1000s?\b", re.IGNORECASE)
_AMOUNT = re.compile(r"[\d.,]+ ?(?!nm\b)[^\W\d]")  # "10 mM", but neither "1/h" nor a wavelength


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
        if unit:
            task.units[observable] = own or unit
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
        if not is_equivalent(first := self._seen.setdefault(observable, unit), unit):
            raise InputError(
                f"{place}: {observable} comes both as '{first}' and as '{unit}'. "
                "Replicates must share a unit, "
                "unless the campaign gives the observable a 'unit' to convert to."
            )
        if unit:
            self._task.notes.append(unconverted(observable, unit))
        return values


def unconverted(name: str, unit: str) -> str:
    return f"{name} is in '{unit}', and the campaign gives it no 'unit': it is not converted."


def check_same_units(data: DataSet, held: Iterable[DataSet], place: str) -> None:
    """Where the campaign states no unit, nothing tells which of two is the model's."""
    for other in held:
        for name, unit in data.units.items():
            if not is_equivalent(unit, theirs := other.units.get(name, unit)):
                raise InputError(
                    f"{place}: it has {name} in {unit}, but {other.name} has it in {theirs}. "
                    + how_to_state(name)
                )


def how_to_state(name: str) -> str:
    key = "time_unit" if name == "time" else f"units.{name}"
    return (
        f'State the model\'s unit in the campaign, as in {key} = "UNIT" (in a run, with `eden amend`), '
        "and files are converted to it."
    )
