"""How much each number of a proposal's settings matters, and which constraints hold it back."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats
from engine.design.tuning.attempt import Bench, TuningGoal, full_margins, landscape
from engine.design.tuning.layout import SettingAxis
from engine.design.tuning.watch import prices
from engine.problem.problem import Experiment
from engine.problem.setting import tidy
from engine.record.events import Chosen
from engine.record.reports import Falloff

_MOVES = np.array([-0.4, -0.2, -0.1, -0.04, 0.04, 0.1, 0.2, 0.4])  # along an axis, whose length is 1
_NEIGHBOURS = 4  # on each side of a listed value
_MOST_NUMBERS = 48
_WORTH_SAYING = 1.01  # of the gain: more than rounding may have cost


def falloff(
    bench: Bench, task: tuple[Sequence[Experiment], TuningGoal, Chosen]
) -> tuple[list[Falloff], list[str]]:
    """With the constraints that bar a value which would gain more."""
    family, goal, settings = task
    land, _ = landscape(bench, family, goal, thorough=True)
    land.judge = land.judge.plain()
    layout, names = land.layout, np.array(land.watch.names, str)
    design = layout.row(settings)
    gain = land.judge.gains(design[None])[0]
    if not gain > 0:
        return [], []
    offsets = full_margins(bench, land, design) - land.watch.margins(design[None])[0]
    rows, limits = [], set()
    for column, axis in enumerate(layout.axes[:_MOST_NUMBERS]):
        values = _around(axis, design[column])
        trials = np.tile(design, (len(values), 1))
        trials[:, column] = values
        repaired = layout.repaired(trials)
        is_allowed = np.isclose(np.sort(repaired), np.sort(trials)).all(axis=1) | (values == design[column])
        values, trials = values[is_allowed], repaired[is_allowed]
        gains, is_broken = (
            land.judge.gains(trials) / gain,
            (land.watch.margins(trials) + offsets)[:, 0] < -1e-9,
        )
        costs = prices(layout, trials)
        limits.update(names[is_broken[(gains > _WORTH_SAYING) & (costs <= land.money)].any(axis=0)].tolist())
        rows.append(
            Falloff(
                name=axis.name,
                chosen=float(design[column]),
                values=values.tolist(),
                gains=np.maximum(gains, 0).round(4).tolist(),
                prices=list(map(tidy, costs)),
                barred=[", ".join(names[each]) for each in is_broken],
            )
        )
    return rows, sorted(limits)


def _around(axis: SettingAxis, value: float) -> Floats:
    if axis.listed:
        place = int(axis.nodes.searchsorted(value))
        return np.union1d(axis.nodes[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1], value)
    moved = axis.from_unit(np.clip(axis.to_unit(np.array(value)) + _MOVES, 0, 1))
    # As many digits as show the move.
    digits = np.floor(np.log10(np.abs(moved - value) / 2 + 1e-12 * abs(value) + 1e-300))
    allowed = axis.setting.nearest(np.rint(moved / 10.0**digits) * 10.0**digits)
    return np.union1d(list(map(tidy, allowed)), value)
