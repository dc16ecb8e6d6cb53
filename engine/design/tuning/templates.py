"""Solves a family at many settings at once: they are further columns of the parameter vectors.

So a step's time may differ from lane to lane of one kernel, and no protocol is built for a trial.
"""

import itertools
import weakref
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from engine.arrays import Floats, Ints
from engine.design.tuning.layout import DesignLayout
from engine.design.tuning.safety import binds
from engine.fit.forward import Forward, formulas_of
from engine.fit.likelihood.future import FutureReadings
from engine.fit.posterior import Posterior
from engine.model.protocol import INPUT
from engine.problem.binding import distinct_series
from engine.problem.observation import Series
from engine.problem.problem import Experiment, Problem
from engine.problem.setting import input_names
from engine.workers.executor import checkpoint

CHUNK_NUMBERS = 2**21  # of a solution at a time
_KEPT_NUMBERS = 2**22

_of_problem: weakref.WeakKeyDictionary[Problem, Forward] = weakref.WeakKeyDictionary()


def open_forward(problem: Problem) -> Forward:
    """For all the families that have inputs. Its unknowns are the problem's, and then those inputs."""
    if problem not in _of_problem:
        families = (family for family in problem.experiments.values() if family.free and has_inputs(family))
        lanes = [series for family in families for series in distinct_series(family)]
        inputs = sorted({INPUT + name for series in lanes for name, _ in series.protocol.inputs})
        unknowns = [*(unknown.name for unknown in problem.unknowns), *inputs]
        margins = [
            c.margin for c in problem.constraints if any(binds(c, series.protocol) for series in lanes)
        ]
        formulas = [*(formula for series in lanes for formula in formulas_of(series)), *margins]
        _of_problem[problem] = Forward(problem.model, unknowns, [opened(s).protocol for s in lanes], formulas)
    return _of_problem[problem]


def has_inputs(family: Experiment) -> bool:
    return any(series.protocol.inputs for series in family.series)


def opened(series: Series) -> Series:
    return replace(series, protocol=replace(series.protocol, inputs=()))


class Template:
    """A *point* is the inputs of one solve. A purchase has one, or one for each dose of its series."""

    def __init__(
        self, layout: DesignLayout, family: Experiment, posterior: Posterior, forward: Forward
    ) -> None:
        """`family` is the layout's as this model has it, and `forward` the model's `open_forward`."""
        self._layout, self._sweep = layout, family.sweep
        self.lanes = distinct_series(family)
        self.has_inputs = has_inputs(family)
        self.forward = forward if self.has_inputs else posterior.forward
        self._inputs = [
            name.removeprefix(INPUT) for name in self.forward.unknowns[len(posterior.space.of_problem) :]
        ]
        self.doses = int(np.prod([len(doses) for doses in family.sweep.values()]))
        self.curves, self.replicates = list(map(opened, self.lanes)), 1
        if layout.times:
            self.replicates = len(self.lanes[0].times) // len(np.unique(self.lanes[0].times))
            self.curves = [replace(series, times=layout.times.nodes) for series in self.curves]
            # The times that are solved are far closer than any that will be read, and must not seem to drift.
            posterior = posterior.allowing({**posterior.allowances, "correlation": {}})
        self._posterior = posterior.tuned(posterior.accuracy)
        self._posterior.forward = self.forward

    def future(self) -> FutureReadings:
        return FutureReadings(self._posterior, self.curves)

    def points(self, purchases: Floats) -> tuple[Floats, Ints]:
        """The distinct points, and for each purchase and dose which of them it is."""
        columns: dict[str, Floats] = {}
        for setting in self._layout.settings:
            own = purchases[:, self._layout.columns[setting.name]]
            if setting.kind == "profile":
                columns |= dict(zip(input_names(setting.name, setting.size), own.T[..., None], strict=True))
            elif setting.kind != "times":
                columns[setting.name] = own
        places = np.array(
            list(itertools.product(*(range(len(doses)) for doses in self._sweep.values()))), int
        )
        for place, (name, doses) in zip(places.T, self._sweep.items(), strict=True):
            columns[name] = columns.get(name, np.array([doses]))[:, place]
        points = np.ones((len(purchases), self.doses, len(self._inputs) + 1))  # the last is never empty
        for index, name in enumerate(self._inputs):
            points[..., index] = columns.get(name, 1.0)
        distinct, which = distinct_rows(points.reshape(-1, points.shape[2]))
        return distinct[:, :-1], which.reshape(len(purchases), self.doses)

    def read(self, at_points: Floats, which: Ints, purchases: Floats) -> Floats:
        """From [point, member, reading, ...] to [purchase, member, reading, ...], for all its doses.

        They come dose by dose, and then in the order that they had.
        Chosen times are interpolated between those that were solved.
        """
        members, rest = at_points.shape[1], at_points.shape[3:]
        if not (axis := self._layout.times):
            return np.moveaxis(at_points[which], 2, 1).reshape(len(which), members, -1, *rest)
        nodes, times = axis.nodes, purchases[:, None, self._layout.columns[axis.setting.name]]
        left = np.maximum(nodes.searchsorted(times, "right") - 1, 0)
        right = np.minimum(left + 1, len(nodes) - 1)
        with np.errstate(invalid="ignore", divide="ignore"):
            share = np.nan_to_num((times - nodes[left]) / (nodes[right] - nodes[left]), posinf=0)
        by_time = at_points.reshape(len(at_points), members, -1, len(nodes), *rest)
        values = by_time[which[..., None], :, :, left]  # [purchase, dose, time, member, curve, ...]
        if share.any():
            share = share.reshape(*share.shape, *[1] * (values.ndim - 3))
            values += share * (by_time[which[..., None], :, :, right] - values)
        return np.moveaxis(values, (3, 2), (1, 4)).reshape(len(which), members, -1, *rest)


def with_points(vectors: Floats, points: Floats) -> Floats:
    """Each vector with each point: [point · member, column]."""
    return np.hstack([np.tile(vectors, (len(points), 1)), np.repeat(points, len(vectors), axis=0)])


def distinct_rows(rows: Floats) -> tuple[Floats, Ints]:
    """As np.unique(axis=0), which is ten times slower."""
    places: dict[bytes, int] = {}
    which = np.array([places.setdefault(row.tobytes(), len(places)) for row in np.ascontiguousarray(rows)])
    distinct = np.empty((len(places), rows.shape[1]))
    distinct[which] = rows
    return distinct, which


def in_chunks(function: Callable[[Floats], Floats], rows: Floats, numbers_each: float) -> Floats:
    size = max(1, int(CHUNK_NUMBERS // max(numbers_each, 1)))
    parts = []
    for start in range(0, len(rows), size):
        checkpoint()
        parts.append(function(rows[start : start + size]))
    return np.concatenate(parts)


class Remembered:
    """A function of points that keeps its recent answers: a search over times asks for the same again."""

    def __init__(self, function: Callable[[Floats], Iterable[Floats]]) -> None:
        self._function = function
        self._answers: dict[bytes, Floats] = {}

    def __call__(self, points: Floats) -> Floats:
        if len(self._answers) * next(iter(self._answers.values()), np.empty(0)).size > _KEPT_NUMBERS:
            self._answers.clear()
        keys = [point.tobytes() for point in points]
        if new := [place for place, key in enumerate(keys) if key not in self._answers]:
            self._answers |= zip((keys[place] for place in new), self._function(points[new]), strict=True)
        return np.array([self._answers[key] for key in keys])
