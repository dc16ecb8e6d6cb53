"""Repeats that differ in level by more than their noise get a gain for each result, asked for or not.

Without one, each dense time course would count as many independent looks at a level that it has wrong.
"""

import math
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.model.expr import ZERO, symbol
from engine.problem.observation import DataSet, Measured, Noise, Series
from engine.problem.problem import Problem
from engine.problem.variation import with_gain

_LEVEL = 1e-3  # the chance that repeats which agree are given a gain
_LARGEST_RATIO = 1.5  # between repeats: a larger one is a misfit, such as a wrong unit, and is named as one

_with_gains: weakref.WeakKeyDictionary[Problem, dict[tuple[str, ...], Problem]] = weakref.WeakKeyDictionary()


def allowing_for_days(
    problem: Problem, data: Sequence[DataSet], has_own_scale: Callable[[Series], bool]
) -> tuple[Problem, Sequence[DataSet]]:
    """The same two, unless the repeats of some observable disagree."""
    if problem.has_subjects or problem.real_noise.published or not problem.real_noise.correlation:
        return problem, data
    repeats: dict[str, dict[object, list[Measured]]] = defaultdict(lambda: defaultdict(list))
    for measured in (measured for data_set in data for measured in data_set.measured):
        series = measured.series
        if series.noise.distribution in ("normal", "laplace"):
            repeats[series.observable][series.protocol, series.formula, series.noise].append(measured)
    names = tuple(
        name
        for name, sets in sorted(repeats.items())
        if _disagree([each for each in sets.values() if len(each) > 1 and not has_own_scale(each[0].series)])
    )
    if not names:
        return problem, data

    gains = {name: f"gain_{name}" + "_" * (f"gain_{name}" in problem.model.symbols) for name in names}

    @cache
    def gained(series: Series) -> Series:
        gain = gains.get(series.observable)
        is_level = series.noise.distribution in ("normal", "laplace")
        return replace(series, formula=symbol(gain) * series.formula) if gain and is_level else series

    if names not in (known := _with_gains.setdefault(problem, {})):
        menu = {
            id: replace(each, series=tuple(map(gained, each.series)))
            for id, each in problem.experiments.items()
        }
        known[names] = replace(problem, experiments=menu)
        for name, gain in gains.items():
            known[names] = with_gain(known[names], gain, name)
    return known[names], [
        replace(each, measured=tuple(replace(m, series=gained(m.series)) for m in each.measured))
        for each in data
    ]


def _disagree(sets: Sequence[Sequence[Measured]]) -> bool:
    """An analysis of variance, which needs no model: each time has its level, and each repeat its gain."""
    parts = [part for repeats in sets if (part := _squares(repeats))]
    if not parts:
        return False
    explained, gains, left, freedom = np.sum(parts, axis=0)
    noises = [repeats[0].series.noise for repeats in sets]
    if all(noise.absolute.is_number and noise.relative.is_number for noise in noises):
        return bool(special.chdtrc(gains, explained / max(1, left / max(freedom, 1))) < _LEVEL)
    return bool(
        freedom > 0 and special.fdtrc(gains, freedom, explained / gains / (left / freedom + 1e-300)) < _LEVEL
    )


def _squares(repeats: Sequence[Measured]) -> tuple[float, float, float, float] | None:
    """The sum of squares that gains explain and that which is left, each with its degrees of freedom."""
    columns = [
        [m.series.times, m.values, np.full(len(m.values), k), m.censored] for k, m in enumerate(repeats)
    ]
    times, values, owners, censored = np.concatenate(columns, axis=1)
    visits = np.unique([times, owners], axis=1)[0]
    common, counts = np.unique(visits, return_counts=True)
    kept = np.isin(times, common[counts == len(repeats)]) & ~np.isin(times, times[censored != 0])
    if kept.sum() < 2 * len(repeats):  # one time cannot tell a gain from noise that is wider than stated
        return None
    places, owners, values = (
        np.unique(times[kept], return_inverse=True)[1],
        owners[kept].astype(int),
        values[kept],
    )
    levels = (np.bincount(places, values) / np.bincount(places))[places]
    widths = _widths(repeats[0].series.noise, levels)
    if places.max() == 0 or not (widths > 0).all() or not levels.any():
        return None
    signal, residuals = levels / widths, (values - levels) / widths
    weights = np.bincount(owners, signal**2)
    gains = np.bincount(owners, signal * residuals) / weights
    if (1 + gains).max() > _LARGEST_RATIO * (1 + gains).min():
        return None
    explained, freedom = float(weights @ gains**2), len(values) - places.max() - len(repeats)
    return explained, len(repeats) - 1, float(residuals @ residuals) - explained, float(freedom)


def _widths(noise: Noise, levels: Floats) -> Floats:
    """Of the noise, or where that has an unknown level, something in proportion to them."""
    if noise.scale != "linear":
        width = noise.absolute.value if noise.absolute.is_number else 1.0
        return np.abs(levels) * width * (math.log(10) if noise.scale == "log10" else 1)
    if noise.absolute.is_number and noise.relative.is_number:
        return np.hypot(noise.absolute.value, noise.relative.value * levels)
    even = np.full(len(levels), float(np.abs(levels).mean()))
    return np.hypot(even * (noise.absolute is not ZERO), levels * (noise.relative is not ZERO))
