"""The members' curves beside each data set and prediction, for the dashboard and the report."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.posterior import Posterior
from engine.fit.predictions import predicted_curves
from engine.model.expr import Expr
from engine.model.protocol import Protocol
from engine.problem.observation import DataSet, Measured
from engine.problem.problem import Problem
from engine.record.curves import Curve
from engine.solve.simulator import Request

_GRID = 48
_MOST_STEPS_DRAWN = 30
_MOST_HIDDEN = 40
_MOST_READINGS_DRAWN = 2_000
_SINGLE_MEMBERS = 4


@dataclass(frozen=True, eq=False)
class _Wanted:
    labels: tuple[str, str, str, str]
    request: Request
    readings: Floats
    factor: float = 1.0


def draw_curves(posterior: Posterior, vectors: Floats, predicted: Floats) -> list[Curve]:
    wanted = [
        each
        for data_set, columns in zip(posterior.data, posterior.space.columns_of, strict=True)
        for each in _wanted(posterior, data_set, columns)
    ]
    plan = posterior.forward.simulator.plan([each.request for each in wanted], len(posterior.names))
    values = plan.solve(vectors, posterior.accuracy).values
    bands, curves, start = bands_of(values), [], 0
    for each in wanted:
        own = slice(start, start := start + len(each.request.times))
        singles = each.factor * values[:_SINGLE_MEMBERS, own]
        curves.append(
            Curve(*each.labels, each.request.times, each.factor * bands[:, own], singles, each.readings)
        )
    for prediction, series, own in predicted_curves(posterior.problem):
        labels = prediction.name, "prediction", series.perturbation, series.observable
        singles = predicted[np.arange(_SINGLE_MEMBERS) % len(predicted), own][: len(vectors)]
        curves.append(Curve(*labels, series.times, bands_of(predicted[:, own]), singles, np.empty((3, 0))))
    return [replace(curve, **units_of(posterior.problem, curve.observable)) for curve in curves]


def units_of(problem: Problem, observable: str) -> dict[str, Any]:
    return {"unit": problem.units.get(observable, ""), "time_unit": problem.time_unit or ""}


def thinned(readings: Floats) -> Floats:
    """No more of these [3, reading] than a plot can show."""
    return readings[:, :: -(-readings.shape[1] // _MOST_READINGS_DRAWN)]


def bands_of(values: Floats) -> Floats:
    ordered = np.sort(values, axis=0)  # failed solves sort last
    last = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    return np.take_along_axis(ordered, np.rint(np.outer([0.05, 0.5, 0.95], last)).astype(int), axis=0)


def _wanted(posterior: Posterior, data_set: DataSet, columns: Ints) -> list[_Wanted]:
    lanes: dict[tuple[str, Protocol], dict[tuple[str, Expr], list[Measured]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for measured in data_set.measured:
        series = measured.series
        if series.noise.distribution != "exact" and len(series.times):
            lanes[series.perturbation, series.protocol][series.observable, series.formula].append(measured)
    wanted = []
    for (perturbation, protocol), observed in lanes.items():
        grid = time_grid(
            protocol, np.concatenate([m.series.times for each in observed.values() for m in each])
        )
        for (name, formula), parts in observed.items():
            readings = np.concatenate([[m.series.times, m.values, m.censored] for m in parts], axis=1)
            drawn = thinned(readings)
            labels, request = (
                (data_set.name, "measured", perturbation, name),
                Request(protocol, formula, grid, columns),
            )
            wanted.append(_Wanted(labels, request, drawn, parts[0].series.noise.individuals or 1))
        seen, observables = {name for name, _ in observed}, posterior.problem.observables
        hidden = [
            name for name in posterior.problem.model.variables if name in observables and name not in seen
        ]
        for name in hidden[: _MOST_HIDDEN if len(grid) > 1 else 0]:
            request = Request(protocol, observables[name], grid, columns)
            wanted.append(_Wanted((data_set.name, "hidden", perturbation, name), request, np.empty((3, 0))))
    return wanted


def time_grid(protocol: Protocol, read: Floats) -> Floats:
    """Even times up to the last reading, the readings' own if they are few, and both sides of each step."""
    finite = np.unique(read[np.isfinite(read)])
    if not len(finite):
        return np.array([np.inf])
    start, end = protocol.start, finite[-1]
    steps = np.array([step.time for step in protocol.steps if start < step.time < end][:_MOST_STEPS_DRAWN])
    own = finite if len(finite) <= _GRID // 2 else finite[:0]
    after_steps = np.minimum(steps + 1e-4 * (end - start), end)
    return np.unique(
        np.concatenate([np.linspace(start, end, _GRID), own, steps, after_steps, read[np.isinf(read)]])
    )
