"""Tempered sequential Monte Carlo, from a density that can be drawn from to the posterior.

At each stage every state of every chain is weighed, not just the last (Dau and Chopin 2022).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.fit.sampler.mover import Mover
from engine.fit.sampler.resampling import effective_count, systematic
from engine.fit.sampler.state import Draws, Target, joined
from engine.fit.transport.approximation import Approximation

DRAWS_EACH = 16  # of a chain at each stage
# The share of the draws that count, in effect, from one stage to the next: from the prior, where modes are
# still to form; from an approximation; and once the work is spent.
_KEPT_SHARE, _WARM_SHARE, _HURRIED_SHARE = 0.3, 0.15, 0.03
_USUAL_STAGES = 25
_STAGE_JUMP = 1.2  # summed squared steps of a stage, in units of the spread: 2 would be a fresh draw
_FIRST_SECONDS, _MOST_FIRST_DRAWS = 0.04, 128  # each chain's draws from the prior: many, where they are cheap


@dataclass(frozen=True, eq=False)
class Tempered:
    draws: Draws  # from the posterior, by chain
    log_evidence: Floats  # by each half, roughly


def temper(
    mover: Mover, reference: Approximation | None, seconds: float, report: Callable[[float], None]
) -> Tempered | None:
    """From the prior, if there is no `reference`. Gives nothing if no draw from it can be solved."""
    target, limit = Target(mover.posterior, 0.0, reference), mover.seconds + seconds
    draws, log_evidence = _first_draws(mover, target), np.zeros(2)
    most_steps = seconds / _USUAL_STAGES / mover.step_seconds
    while target.beta < 1:
        halves = [half.pooled for half in draws.halves]
        excesses = [_excess(half) for half in halves]
        if not all(np.isfinite(excess).any() for excess in excesses):
            return None
        hurried, left = mover.seconds > limit, 1 - target.beta
        wanted = (
            (_HURRIED_SHARE if hurried else _WARM_SHARE if reference else _KEPT_SHARE)
            * DRAWS_EACH
            * mover.chains
            / 2
        )
        rise = min(next_rise(excess, left, wanted) for excess in excesses)
        if mover.seconds > limit + seconds:
            rise = left
        target = replace(target, beta=1.0 if rise == left else target.beta + rise)
        log_weights = [-rise * excess for excess in excesses]
        log_evidence += [special.logsumexp(each) - math.log(len(each)) for each in log_weights]

        mover.tune(target, _resampled(halves, log_weights, DRAWS_EACH * mover.chains, mover.rng).points)
        starts = _resampled(halves, log_weights, mover.chains, mover.rng)
        steps = 0 if hurried else min(_STAGE_JUMP / mover.jump, most_steps)
        draws = mover.sweep(target, starts, DRAWS_EACH, max(1, round(steps / DRAWS_EACH)))
        report(target.beta)
    return Tempered(draws, log_evidence)


def next_rise(excess: Floats, most: float, wanted: float) -> float:
    """The rise in beta, up to `most`, after which so many draws still count, in effect."""
    excess = excess[np.isfinite(excess)]
    excess, wanted = excess - excess.min(), min(wanted, _KEPT_SHARE * len(excess))
    if effective_count(-most * excess) >= wanted:
        return most
    low, high = math.log(0.1 / excess.max()), math.log(most)  # costs span hundreds of decades
    while high - low > 0.02:
        middle = (low + high) / 2
        low, high = (middle, high) if effective_count(-math.exp(middle) * excess) >= wanted else (low, middle)
    return math.exp(low)


def _excess(draws: Draws) -> Floats:
    """What beta multiplies: the posterior's cost over the reference's."""
    usable = np.isfinite(draws.costs) & np.isfinite(draws.reference_costs)
    return np.subtract(draws.costs, draws.reference_costs, out=np.full(len(usable), np.inf), where=usable)


def _first_draws(mover: Mover, target: Target) -> Draws:
    if target.reference:
        points = target.reference.sample(mover.rng, mover.chains * DRAWS_EACH, mover.size)
    else:
        each = np.clip(_FIRST_SECONDS / mover.step_seconds, DRAWS_EACH, _MOST_FIRST_DRAWS)
        points = mover.posterior.space.prior.sample(mover.rng, mover.chains * int(each))
    return mover.evaluate(target, points).in_chains(mover.chains)


def _resampled(halves: list[Draws], log_weights: list[Floats], count: int, rng: np.random.Generator) -> Draws:
    pairs = zip(halves, log_weights, strict=True)
    return joined([half[systematic(weights, count // 2, rng)] for half, weights in pairs])
