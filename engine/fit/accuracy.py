"""Picks the loosest solver tolerances whose error the readings cannot notice."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from engine.arrays import Bools, Floats
from engine.errors import SolveError
from engine.fit.likelihood.observer import Observer
from engine.fit.posterior import Posterior
from engine.model.expr import ZERO
from engine.problem.observation import Series
from engine.problem.scores import prediction_variance
from engine.solve.growth import can_multiply
from engine.solve.integration import is_small
from engine.solve.runs import PRECISE, WORK_PER_SECOND, Accuracy
from engine.solve.simulator import Request
from engine.solve.solver import Plan

LADDER = (
    Accuracy(3e-4, 1e-6, 5_000),
    Accuracy(3e-5, 1e-8, 10_000),
    Accuracy(3e-6, 1e-11, 20_000),
    Accuracy(1e-7, 1e-15, 100_000),
    Accuracy(1e-9, 1e-22, 500_000),
)
_RELATIVE = [Accuracy(rung.rtol, rung.rtol / 100, 4 * rung.max_steps, relative=True) for rung in LADDER]
# For models that are costly to solve: single precision, and a rung that is looser still.
_SINGLE = [replace(rung, single=True) for rung in (replace(LADDER[0], rtol=1.5e-3), *LADDER[:2])]
_BY_COST = (
    *_SINGLE[:2],
    LADDER[0],
    _SINGLE[2],
    *LADDER[1:3],
    *_RELATIVE[:2],
    LADDER[3],
    *_RELATIVE[2:],
)  # roughly
_PROBING_RTOL, _PROBING_STEPS = 1e-5, 20_000
_FEWEST_PROBES, _MOST_PROBES = 8, 256  # draws from the prior
_PROBING_SECONDS = 0.03  # counted, for the draws beyond the fewest
_UNNOTICED = 0.02  # summed squares of the solver's error, in noise widths
_UNNOTICED_LOOSEST = 0.005  # the same at the loosest rung, where errors vary more between points
_UNNOTICED_EACH = 1e-4  # their mean, for a curve that has not been read
_HARMFUL = 0.5  # the same sum, from which a member's likelihood counts as wrong
_VOUCHED_MEMBERS, _FEW = 32, 0.05  # so many are checked, and this share of them may be wrong


def sufficient_accuracy(posterior: Posterior, points: Floats, relative: bool | None = None) -> Accuracy:
    """For the data. Where the model is far from a reading, the error is measured against that distance.

    Small states are followed if they matter at these points, or with `relative` in any case. By default
    that is if they may matter anywhere in the prior.
    """

    def unnoticed(rough: Floats, exact: Floats, accuracy: Accuracy) -> Bools:
        bound = _UNNOTICED_LOOSEST if accuracy == _SINGLE[0] else _UNNOTICED
        return _in_noise_widths(posterior.observer, rough, exact) < bound

    plan, vectors = posterior.observer.plan, posterior.space.vectors(points)
    first = LADDER[0] if is_small(plan.solver.system) else _SINGLE[0]
    loosest = replace(first, relative=needs_small_states(posterior) if relative is None else relative)
    return _climb(plan, vectors, unnoticed, _minding_small_states(plan, vectors, loosest))


def vouched_accuracy(observer: Observer, members: Floats, own: Accuracy) -> Accuracy:
    """A fit's `own` accuracy if it holds at its members, or else a finer one that does.

    It was chosen before they were known, from a few points.
    """
    plan, vectors = observer.plan, members[:: max(len(members) // _VOUCHED_MEMBERS, 1)]
    exact = plan.vouched(vectors, replace(PRECISE, rtol=max(own.rtol / 100, PRECISE.rtol)), retry=False)
    if len(exact.doubts) > _FEW * len(vectors):
        raise SolveError(f"Where the model fits the data, {next(iter(exact.doubts.values()))}.")
    solvable = np.isfinite(exact.values).all(axis=1)
    for accuracy in (own, *(rung for rung in _from(own) if rung != own)):
        rough = plan.integrate(vectors[solvable], accuracy).values
        is_off = ~(_in_noise_widths(observer, rough, exact.values[solvable]) < _HARMFUL)
        if is_off.sum() <= _FEW * len(is_off):
            return accuracy
    raise SolveError(
        "Where the model fits the data, no tolerance makes the solver's error less than the noise."
    )


def _in_noise_widths(observer: Observer, rough: Floats, exact: Floats) -> Floats:
    """The summed squares of the solver's error."""
    errors, widths, _ = observer.details(exact)
    with np.errstate(all="ignore"):
        return (((rough - exact)[:, : observer.size] * widths) ** 2 / (1 + errors)).sum(axis=1)


def _from(loosest: Accuracy) -> list[Accuracy]:
    """The accuracies that are at least as fine, the cheapest first."""
    finer = [rung for rung in _BY_COST if rung.rtol <= loosest.rtol and rung.floor <= loosest.floor]
    return [rung for rung in finer if loosest.single or not rung.single]


def accuracy_for_curves(
    posterior: Posterior, vectors: Floats, curves: Sequence[Series], loosest: Accuracy
) -> Accuracy:
    """For curves that are to be predicted or bought, which may be far smaller than any in the data."""
    requests = [Request(series.protocol, series.formula, series.times) for series in curves]
    ends = np.cumsum([len(series.times) for series in curves])

    def unnoticed(rough: Floats, exact: Floats, accuracy: Accuracy) -> Bools:
        fine = np.ones(len(exact), bool)
        for series, end in zip(curves, ends, strict=True):
            own, noise = slice(end - len(series.times), end), series.noise
            stated = noise if noise.absolute.is_number and noise.relative.is_number else None
            errors = (rough[:, own] - exact[:, own]) ** 2 / prediction_variance(stated, exact[:, own])
            fine &= errors.mean(axis=1) < _UNNOTICED_EACH
            if is_proportional(series):
                largest = np.abs(exact[:, own]).max(axis=1)
                fine &= (largest == 0) | (largest > 1e5 * accuracy.floor)
        return fine

    plan = posterior.forward.simulator.plan(requests, len(posterior.space.of_problem))
    vectors = posterior.space.for_new_result(vectors)
    loosest = replace(loosest, single=False)  # their gradients are wanted too, and are not judged here
    return _climb(plan, vectors, unnoticed, _minding_small_states(plan, vectors, loosest))


def is_proportional(series: Series) -> bool:
    """Whether its noise vanishes with its value."""
    return series.noise.scale != "linear" or series.noise.absolute is ZERO


def _climb(
    plan: Plan, vectors: Floats, unnoticed: Callable[[Floats, Floats, Accuracy], Bools], loosest: Accuracy
) -> Accuracy:
    @cache
    def exact_to(rtol: float) -> Floats:
        return plan.integrate(vectors, replace(PRECISE, rtol=rtol, max_steps=100_000)).values

    for accuracy in _from(loosest):
        exact = exact_to(max(10.0 ** round(math.log10(accuracy.rtol) - 2.3), PRECISE.rtol))
        with np.errstate(all="ignore"):
            fine = unnoticed(plan.integrate(vectors, accuracy).values, exact, accuracy)
        solvable = np.isfinite(exact).all(axis=1)
        if 2 * fine[solvable].sum() >= solvable.sum():
            return accuracy
    return _BY_COST[-1]


def needs_small_states(posterior: Posterior) -> bool:
    """Whether a fixed floor could mislead, anywhere in the prior.

    States that can multiply are known by their equations. For a large factor on a small state, as many draws
    are probed as are cheap. Half of the later ones are corners, where rates are extreme.
    """
    plan, space, rng = posterior.observer.plan, posterior.space, np.random.default_rng(0)
    draws = space.prior.sample(rng, _MOST_PROBES)
    corners = np.where(rng.random(draws.shape) < 0.5, draws.min(axis=0), draws.max(axis=0))
    if can_multiply(plan, space.vectors(rng.permutation(np.concatenate([draws, corners]))), rng):
        return True
    is_gross, work = _gross_errors(plan, space.vectors(draws[-_FEWEST_PROBES:]), LADDER[0])
    more = min(int(_FEWEST_PROBES * _PROBING_SECONDS * WORK_PER_SECOND / (work + 1)), _MOST_PROBES)
    if not is_gross and more >= _FEWEST_PROBES:
        probes = np.concatenate([draws[: more // 2], np.unique(corners[: more // 2], axis=0)])
        is_gross, _ = _gross_errors(plan, space.vectors(probes), LADDER[0])
    return is_gross


def _minding_small_states(plan: Plan, vectors: Floats, loosest: Accuracy) -> Accuracy:
    return replace(loosest, relative=loosest.relative or _gross_errors(plan, vectors, loosest)[0])


def _gross_errors(plan: Plan, vectors: Floats, fixed: Accuracy) -> tuple[bool, float]:
    """Whether at any of the vectors the noise of a state under `atol` grows into view; and the work done.

    One is enough: a search would shun that region, and so never learn that the best fit lies there.
    """
    probing = replace(fixed, rtol=_PROBING_RTOL, max_steps=_PROBING_STEPS)
    rough, exact = (plan.integrate(vectors, replace(probing, relative=each)) for each in (False, True))
    size = np.abs(np.nan_to_num(exact.values, posinf=0, neginf=0))
    gross = 0.1 * size + 1e-3 * size.max(axis=1, keepdims=True, initial=0) + 1e3 * fixed.atol
    with np.errstate(invalid="ignore"):
        is_wrong = np.isfinite(exact.values) & ~(np.abs(rough.values - exact.values) <= gross)
    return bool(is_wrong[rough.is_solved].any()), rough.work + exact.work
