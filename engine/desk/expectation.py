"""A result that has not been fitted yet, against what the members expected of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.fit.belief import Belief
from engine.fit.curves import bands_of, thinned, time_grid, units_of
from engine.fit.forward import Forward, forward_of
from engine.fit.prior import Prior
from engine.noise.kind import Expected
from engine.problem.dose_responses import lane_label
from engine.problem.observation import DataSet, Measured
from engine.problem.problem import Problem
from engine.record.curves import Curve
from engine.solve.simulator import Request

_MEMBERS = 100
_MOST_TIMES = 400  # of the readings' own, at which they are judged
_WIDTHS = 4  # of noise: by chance, one reading in 16,000 is further from the truth
_SHARE = 0.2  # of a curve's readings: fewer may be slips, which the fit deals with
_OTHER_UNIT = 100  # a factor: units mostly differ by 1,000, and a wrong model seldom by this much


def compare(problem: Problem, belief: Belief | None, data: DataSet) -> tuple[list[Curve], list[str]]:
    """Its curves, and a warning for those whose readings are far from every member. With no belief, the
    curves have no band."""
    forward = forward_of(problem, (measured.series for measured in data.measured))
    vectors = None if belief is None else _vectors(problem, belief)
    curves, far = [], []
    for measured in data.measured:
        series = measured.series
        own = np.unique(series.times)
        judged = own[:: -(-len(own) // _MOST_TIMES)]
        times = np.union1d(time_grid(series.protocol, own), judged)
        means = np.full((1, len(times)), np.nan)
        if belief is not None and vectors is not None:
            means, deviations = _moments(forward, belief, vectors, measured, times)
            far.append(_surprise(measured, times, means, deviations))
        readings = thinned(np.array([series.times, measured.values, measured.censored]))
        labels = data.name, "measured", lane_label(series), series.observable
        curve = Curve(*labels, times, bands_of(means), means[:0], readings)
        curves.append(replace(curve, **units_of(problem, series.observable)))
    advice = (
        "Check the units, the times and which sample is which. If they are right, "
        "the model has something to learn."
    )
    far = list(filter(None, far))
    return curves, [f"Far outside what the members expected: {'; '.join(far[:6])}. {advice}"] if far else []


def is_of_another_size(curves: Sequence[Curve]) -> bool:
    """Whether the largest reading is far over all that the band reaches, or far under what it must reach."""
    readings = np.concatenate([curve.readings[1, curve.readings[2] == 0] for curve in curves])
    low, _, high = np.hstack([curve.bands[:, np.isin(curve.times, curve.readings[0])] for curve in curves])
    if not (len(readings) and np.isfinite(low + high).any()):
        return False
    largest = np.abs(readings).max()
    most = max(np.nanmax(np.abs(curve.bands), initial=0) for curve in curves)
    least = np.nanmax(np.maximum(low, -high))
    return bool(largest > _OTHER_UNIT * most > 0 or 0 < largest < least / _OTHER_UNIT)


def _vectors(problem: Problem, belief: Belief) -> Floats:
    """What no fit has seen, such as this result's own scale, is drawn from its prior."""
    members = belief.members[:_MEMBERS]
    values = dict(zip(belief.names, members.T, strict=True))
    if unseen := [unknown for unknown in problem.unknowns if unknown.name not in values]:
        points = Prior(unseen).sample(np.random.default_rng(0), len(members))
        values |= {
            u.name: 10**column if u.log else column for u, column in zip(unseen, points.T, strict=True)
        }
    return np.column_stack([values[unknown.name] for unknown in problem.unknowns])


def _moments(
    forward: Forward, belief: Belief, vectors: Floats, measured: Measured, times: Floats
) -> tuple[Floats, Floats]:
    """[member, time] each: the mean and the standard deviation of a reading."""
    series, columns = measured.series, np.arange(vectors.shape[1])
    formulas = (series.formula, series.noise.absolute, series.noise.relative)
    solved = list(
        dict.fromkeys(formula for formula in formulas if formula is series.formula or not formula.is_number)
    )
    plan = forward.simulator.plan(
        [Request(series.protocol, each, times, columns) for each in solved], len(columns)
    )
    values = dict(
        zip(solved, np.hsplit(plan.solve(vectors, belief.accuracy).values, len(solved)), strict=True)
    )
    with np.errstate(all="ignore"):
        levels = (values.get(level, level.value) for level in formulas[1:])
        return series.noise.kind.moments(Expected(values[series.formula], *levels))


def _surprise(measured: Measured, times: Floats, means: Floats, deviations: Floats) -> str:
    series = measured.series
    judged = np.isin(series.times, times)
    at, values, sides = (
        np.searchsorted(times, series.times[judged]),
        measured.values[judged],
        measured.censored[judged],
    )
    # The members are only a sample of what is possible, so their own spread is allowed for once more.
    middle = bands_of(means)
    margin = _WIDTHS * deviations + (middle[2] - middle[0]) / 2
    low, high = np.fmin.reduce(means - margin)[at], np.fmax.reduce(means + margin)[at]
    if series.noise.scale != "linear":  # such noise never reaches 0, however wide it is
        with np.errstate(all="ignore"):
            low = np.fmin.reduce(means * np.exp(-margin / means))[at]
    above, below = (values > high) & (sides >= 0), (values < low) & (sides <= 0)
    count = int(above.sum() + below.sum())
    if not count or count < _SHARE * len(values):
        return ""
    side = "above" if not below.any() else "below" if not above.any() else "off"
    lane = lane_label(series) or "direct"
    return f"{count:,} of {len(values):,} readings of {series.observable} ({lane}) are {side}"
