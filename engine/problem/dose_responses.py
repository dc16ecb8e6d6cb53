"""Curves that differ in one dose, and are read at a few times, are drawn against that dose."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.decimals import format_number
from engine.problem.observation import Series
from engine.record.ids import spell_settings

_FEWEST_DOSES, _MOST_TIMES = 3, 3
_GRID = 32


@dataclass(frozen=True, eq=False)
class DoseResponse:
    """Some of the curves, by their places, which are alike but for the dose `name`, at one of their times."""

    name: str
    time: float
    places: list[int]
    doses: Floats
    label: str

    def grid(self) -> Floats:
        """Enough doses for a smooth curve, and those that were read if they are few."""
        own = np.unique(self.doses)
        spaced = (
            np.geomspace(own[own > 0][0], own[-1], _GRID)
            if own[0] >= 0
            else np.linspace(own[0], own[-1], _GRID)
        )
        return np.union1d(
            [float(f"{dose:.6g}") for dose in spaced], own if len(own) <= _GRID else own[[0, -1]]
        )


def dose_responses(curves: Sequence[Series]) -> list[DoseResponse]:
    values: dict[str, set[float]] = defaultdict(set)
    for series in curves:
        for name, value in series.conditions.items():
            values[name].update([value] if isinstance(value, float) else [])
    if not values:
        return []
    name = max(values, key=lambda each: len(values[each]))
    alike: dict[tuple[str, str], list[int]] = defaultdict(list)
    for place, series in enumerate(curves):
        if isinstance(series.conditions.get(name), float):
            alike[lane_label(series, but=name), series.observable].append(place)
    found = []
    for (label, _), places in alike.items():
        times = np.unique(np.concatenate([curves[place].times for place in places])).tolist()
        at_times = [
            [place for place in places if time in curves[place].times] for time in times[: _MOST_TIMES + 1]
        ]
        doses = [np.array([curves[place].conditions[name] for place in each]) for each in at_times]
        if len(times) <= _MOST_TIMES and all(len(set(each)) >= _FEWEST_DOSES for each in doses):
            found += [
                DoseResponse(name, time, own, its_doses, f"{label}, {_moment(time)}")
                for time, own, its_doses in zip(times, at_times, doses, strict=True)
            ]
    return found


def lane_label(series: Series, but: str = "") -> str:
    """The perturbation, with the values that it was given."""
    values = {name: value for name, value in series.conditions.items() if name != but}
    return ", ".join(filter(None, [series.perturbation, spell_settings(values)]))


def _moment(time: float) -> str:
    return "at the steady state" if time == np.inf else f"at time {format_number(time)}"
