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
    """A summary of curves whose last axis is time. "auc" is by the trapezoid rule."""
    if kind == "time_of_max":
        return _peak_time(times, values)[0]
    if kind == "auc":
        return np.asarray(np.trapezoid(values, times, axis=-1))
    return np.asarray(np.max(values, axis=-1) if kind == "max" else np.min(values, axis=-1))


def summary_weights(kind: str, times: Floats, values: Floats) -> Floats:
    """The derivative of each curve's summary by each of its values."""
    if kind == "time_of_max":
        return _peak_time(times, values)[1]
    if kind == "auc":
        widths = np.diff(times)
        return np.broadcast_to((np.append(widths, 0) + np.append(0, widths)) / 2, values.shape)
    place = np.argmax(values, axis=-1) if kind == "max" else np.argmin(values, axis=-1)
    return (np.arange(len(times)) == place[..., None]) * 1.0


def summary_noise(kind: str | None, noise: Noise) -> Noise | None:
    """What weighs a summary in D_pred. A time is not in the observable's unit, so its noise cannot."""
    return None if kind == "time_of_max" else noise


@np.errstate(divide="ignore", invalid="ignore")
def _peak_time(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The vertex of the parabola through the highest value and its neighbours, and its derivatives.

    So it moves smoothly with the curve, and not in jumps of the grid. A peak at either end is at that end.
    """
    top = np.argmax(values, axis=-1)[..., None]
    around = np.clip(top + np.array([-1, 0, 1]), 0, len(times) - 1)
    t, y = times[around], np.take_along_axis(values, around, axis=-1)
    gaps, middles = np.diff(t), (t[..., :-1] + t[..., 1:]) / 2
    # A parabola's slope is linear in time, and at the middle of each gap it equals the chord's.
    rise, fall = np.moveaxis(np.diff(y) / gaps, -1, 0)
    span = middles[..., 1] - middles[..., 0]
    is_inner = rise > fall
    peak = np.where(is_inner, middles[..., 0] + span * rise / (rise - fall), t[..., 1])
    by_rise, by_fall = (
        -fall * span / (rise - fall) ** 2 / gaps[..., 0],
        rise * span / (rise - fall) ** 2 / gaps[..., 1],
    )
    own = np.where(is_inner[..., None], np.stack([-by_rise, by_rise - by_fall, by_fall], axis=-1), 0.0)
    weights = np.zeros(values.shape)
    np.put_along_axis(weights, around, own, axis=-1)
    return np.where(np.isnan(values).any(axis=-1), np.nan, peak), weights
