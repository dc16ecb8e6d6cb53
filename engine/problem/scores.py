"""The definitions behind D_param and D_pred, shared by the scorer and the design."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.model.expr import ZERO, evaluate
from engine.noise.kind import Expected
from engine.problem.observation import Noise
from engine.problem.problem import Unknown


def error_scale(unknown: Unknown) -> float:
    """What an error on the searched scale is divided by in D_param.

    That is 1 (a decade) for an unknown with `log`, the range of a linear one, or its prior's 90% width.
    """
    if unknown.log:
        return 1.0
    if math.isfinite(unknown.upper - unknown.lower):
        return unknown.upper - unknown.lower
    return _prior_width(unknown)


def _prior_width(unknown: Unknown) -> float:
    from scipy import stats  # slow to import, and seldom needed

    density = unknown.density
    if density is None:
        return 1.0
    prior = getattr(stats, density.name)(*density.shapes, loc=density.loc, scale=density.scale)
    bounds = np.array([unknown.lower, unknown.upper])
    with np.errstate(divide="ignore"):
        below, above = prior.cdf(np.log10(np.maximum(bounds, 0)) if density.of_log10 else bounds)
    ends = prior.ppf(below + (above - below) * np.array([0.05, 0.95]))
    return float(np.ptp(10**ends if density.of_log10 else ends))


def prediction_variance(
    noise: Noise | None, values: Floats, unknowns: Mapping[str, Any] | None = None
) -> Floats:
    """D_pred's denominator for one curve or summary: the noise's variance at `values`, on the natural scale.

    `unknowns` gives the natural value of each unknown that a noise level names; arrays broadcast.
    With no noise stated, the standard deviation is 10% of each value and 1% of the largest.
    """
    values = np.asarray(values, float)
    largest = np.max(np.abs(values), initial=0.0, where=np.isfinite(values)) or 1.0
    if noise is None or (noise.absolute is ZERO and noise.relative is ZERO and not noise.kind.is_count):
        return (0.1 * values) ** 2 + (0.01 * largest) ** 2
    # Noise in proportion to the value would give a value of 0 an infinite weight.
    size = np.abs(values)
    if noise.scale != "linear" or noise.absolute is ZERO:
        size = np.maximum(size, 1e-3 * largest)
    if noise.individuals:  # so would a probability of 1
        size = np.minimum(size, 1 - 1e-3)
    levels = evaluate([noise.absolute, noise.relative], unknowns or {})
    return (noise.kind.moments(Expected(size, *levels))[1] / (noise.individuals or 1)) ** 2


def summarise_curve(kind: str, times: Floats, values: Floats) -> Floats:
    """ "auc" (by the trapezoid rule) or "max" of curves whose last axis is time."""
    return np.asarray(np.trapezoid(values, times, axis=-1) if kind == "auc" else np.max(values, axis=-1))
