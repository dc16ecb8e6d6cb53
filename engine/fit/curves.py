"""The members' curves beside each data set and prediction, for the dashboard and the report."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.likelihood.goodness import goodness
from engine.fit.posterior import Posterior
from engine.fit.predictions import predicted_curves
from engine.model.expr import Expr, symbols_in
from engine.model.protocol import Protocol
from engine.problem.conditions import Conditions
from engine.problem.dose_responses import DoseResponse, dose_responses, lane_label
from engine.problem.observation import DataSet, Measured, Series
from engine.problem.problem import Problem
from engine.record.curves import Curve
from engine.solve.simulator import Request

_GRID = 48
_MOST_STEPS_DRAWN = 30
_MOST_HIDDEN = 40
_MOST_CURVES_WITH_HIDDEN = 400  # of one data set: further lanes show only what was read
_MOST_READINGS_DRAWN = 2_000
_SINGLE_MEMBERS = 4

Goodness = Mapping[tuple[str, Measured], Floats]


@dataclass(frozen=True, eq=False)
class _Wanted:
    """Its requests together give a value for each of `places`, which are times, or values of the `dose`."""

    labels: tuple[str, str, str, str]
    requests: list[Request]
    places: Floats
    readings: Floats  # [7, reading]: a curve's three rows, and then the four of `goodness`
    factor: float = 1.0
    dose: str = ""

    def curve(self, bands: Floats, members: Floats, variants: Mapping[tuple[str, Expr], str]) -> Curve:
        slips = self.readings[5] > 0
        drawn = np.hstack([thinned(self.readings[:, ~slips]), self.readings[:, slips]])
        counted = self.readings[6, ~slips]
        return Curve(
            *self.labels,
            *(self.places, self.factor * bands, self.factor * members, drawn[:3]),
            dose=self.dose,
            variant=variants.get((self.labels[3], self.requests[0].formula), ""),
            residuals=drawn[3:6],
            chi2=float(counted.sum()),
            count=len(counted),
        )


def draw_curves(posterior: Posterior, vectors: Floats, best_fit: Floats, predicted: Floats) -> list[Curve]:
    wanted, between = list[_Wanted](), list[Series]()
    data = () if posterior.space.is_of_subjects else posterior.data  # `hierarchy` draws those
    judged = goodness(posterior, best_fit) if data else {}
    for data_set, columns in zip(data, posterior.space.columns_of, strict=False):
        responses = dose_responses([measured.series for measured in data_set.measured])
        for response in responses:
            each, curves = _against_dose(posterior.problem, data_set, response, columns, judged)
            wanted.append(each)
            between += curves
        drawn = {place for response in responses for place in response.places}
        others = tuple(measured for place, measured in enumerate(data_set.measured) if place not in drawn)
        wanted += _against_time(posterior, replace(data_set, measured=others), columns, judged)
    requests = [request for each in wanted for request in each.requests]
    plan = posterior.forward.covering(between).simulator.plan(requests, len(posterior.names))
    values = plan.solve(vectors, posterior.accuracy).values
    bands, variants, found, start = bands_of(values), _variants(data), [], 0
    for each in wanted:
        own = slice(start, start := start + len(each.places))
        found.append(each.curve(bands[:, own], values[:_SINGLE_MEMBERS, own], variants))
    found += _predicted(posterior.problem, predicted, min(_SINGLE_MEMBERS, len(vectors)))
    return [replace(curve, **units_of(posterior.problem, curve.observable)) for curve in found]


def _predicted(problem: Problem, predicted: Floats, singles: int) -> list[Curve]:
    def curve(name: str, lane: str, observable: str, places: Floats, own: Any, dose: str = "") -> Curve:
        members = predicted[np.arange(singles) % len(predicted)][:, own]
        bands, readings = bands_of(predicted[:, own]), np.empty((3, 0))
        return Curve(name, "prediction", lane, observable, places, bands, members, readings, dose=dose)

    positions, found = {series: own for _, series, own in predicted_curves(problem)}, []
    for prediction in problem.predictions:
        curves, responses = prediction.series, dose_responses(prediction.series)
        for each in responses:
            own = [positions[curves[k]].start + curves[k].times.searchsorted(each.time) for k in each.places]
            found.append(
                curve(
                    prediction.name, each.label, curves[each.places[0]].observable, each.doses, own, each.name
                )
            )
        drawn = {place for response in responses for place in response.places}
        for series in (series for place, series in enumerate(curves) if place not in drawn):
            found.append(
                curve(prediction.name, lane_label(series), series.observable, series.times, positions[series])
            )
    return found


def _against_dose(
    problem: Problem, data_set: DataSet, response: DoseResponse, columns: Ints, judged: Goodness
) -> tuple[_Wanted, list[Series]]:
    """With the curves at the doses in between, which nobody has read."""
    parts, grid = [data_set.measured[place] for place in response.places], response.grid()
    series, time = parts[0].series, np.array([response.time])
    curves = Conditions.of(problem).across([series], {response.name: grid.tolist()})
    readings = [
        _readings(np.full(len(part.values), dose), part, judged[data_set.name, part])[
            :, part.series.times == time
        ]
        for part, dose in zip(parts, response.doses, strict=True)
    ]
    return _Wanted(
        (data_set.name, "measured", response.label, series.observable),
        [Request(each.protocol, each.formula, time, columns) for each in curves],
        grid,
        np.hstack(readings),
        series.noise.individuals or 1,
        response.name,
    ), curves


def _readings(places: Floats, measured: Measured, judged: Floats) -> Floats:
    return np.vstack([places, measured.values, measured.censored, judged])


def _variants(data: Sequence[DataSet]) -> dict[tuple[str, Expr], str]:
    """Where one observable has several formulas, each is named by the symbols that not all of them have."""
    formulas: dict[str, list[Expr]] = defaultdict(list)
    for series in (measured.series for data_set in data for measured in data_set.measured):
        formulas[series.observable].append(series.formula)
    found: dict[tuple[str, Expr], str] = {}
    for observable, own in formulas.items():
        symbols = {formula: symbols_in([formula]) for formula in dict.fromkeys(own)}
        common = set.intersection(*map(set, symbols.values()))
        names = [" ".join(name for name in each if name not in common) for each in symbols.values()]
        if len(set(names)) < len(names):  # they differ in a number
            names = [f"series {place}" for place in range(1, len(names) + 1)]
        found |= {(observable, formula): name for formula, name in zip(symbols, names, strict=True)}
    return found


def units_of(problem: Problem, observable: str) -> dict[str, Any]:
    return {"unit": problem.units.get(observable, ""), "time_unit": problem.time_unit or ""}


def thinned(readings: Floats) -> Floats:
    """No more of these [row, reading] than a plot can show."""
    return readings[:, :: max(1, -(-readings.shape[1] // _MOST_READINGS_DRAWN))]


def bands_of(values: Floats) -> Floats:
    ordered = np.sort(values, axis=0)  # failed solves sort last
    last = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    return np.take_along_axis(ordered, np.rint(np.outer([0.05, 0.5, 0.95], last)).astype(int), axis=0)


def _against_time(posterior: Posterior, data_set: DataSet, columns: Ints, judged: Goodness) -> list[_Wanted]:
    lanes: dict[tuple[str, Protocol], dict[tuple[str, Expr], list[Measured]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for measured in data_set.measured:
        series = measured.series
        if series.noise.distribution != "exact" and len(series.times):
            lanes[lane_label(series), series.protocol][series.observable, series.formula].append(measured)
    wanted = []
    for (perturbation, protocol), observed in lanes.items():
        grid = time_grid(
            protocol, np.concatenate([m.series.times for each in observed.values() for m in each])
        )
        for (name, formula), parts in observed.items():
            readings = np.hstack([_readings(m.series.times, m, judged[data_set.name, m]) for m in parts])
            labels = data_set.name, "measured", perturbation, name
            requests, factor = [Request(protocol, formula, grid, columns)], parts[0].series.noise.individuals
            wanted.append(_Wanted(labels, requests, grid, readings, factor or 1))
        seen, observables = {name for name, _ in observed}, posterior.problem.observables
        hidden = [
            name for name in posterior.problem.model.variables if name in observables and name not in seen
        ]
        for name in hidden[: _MOST_HIDDEN if len(grid) > 1 and len(wanted) < _MOST_CURVES_WITH_HIDDEN else 0]:
            request = Request(protocol, observables[name], grid, columns)
            wanted.append(
                _Wanted((data_set.name, "hidden", perturbation, name), [request], grid, np.empty((7, 0)))
            )
    return wanted


def time_grid(protocol: Protocol, read: Floats) -> Floats:
    """Even times up to the last reading, the readings' own if they are few, and both sides of each step."""
    finite = np.unique(read[np.isfinite(read)])
    if not len(finite):
        return np.array([np.inf])
    start, end = protocol.start, finite[-1]
    steps = np.array(
        [step.time for step in protocol.placed().steps if start < step.time < end][:_MOST_STEPS_DRAWN]
    )
    own = finite if len(finite) <= _GRID // 2 else finite[:0]
    after_steps = np.minimum(steps + 1e-4 * (end - start), end)
    return np.unique(
        np.concatenate([np.linspace(start, end, _GRID), own, steps, after_steps, read[np.isinf(read)]])
    )
