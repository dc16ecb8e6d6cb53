"""Tempered sequential Monte Carlo, from a density that there are draws from to the posterior.

The particles are many times the chains that follow them: a map that is fitted to few is far off, and they
would shrink onto it. Each is weighed at two of its states (Dau and Chopin 2022).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.fit.sampler.mover import Mover
from engine.fit.sampler.resampling import effective_count, systematic
from engine.fit.sampler.state import Draws, Reference, Target, joined
from engine.fit.transport.approximation import Approximation

_PARTICLES_PER_CHAIN, _STATES_EACH = 8, 2
DRAWS_PER_CHAIN = _PARTICLES_PER_CHAIN * _STATES_EACH
# The share of the draws that count, in effect, from one stage to the next: from the prior, where modes are
# still to form; from nearer by; and once the work is spent.
_KEPT_SHARE, _WARM_SHARE, _HURRIED_SHARE = 0.3, 0.2, 0.03
_USUAL_STAGES, _WARM_STAGES = 25, 10
# Summed squared steps of a stage, in units of the spread: 2 would be a fresh draw. From the prior, regimes
# win or lose their particles for good, so a few unknowns get more.
_STAGE_JUMP, _FROM_PRIOR_JUMP = 1.0, 4.0
_LEAST_JUMP = 0.7  # of a step, over all unknowns: particles around separate optima cannot cross their spread
_LAST_CAREFUL_BETA = 0.7  # from the optima
_MOST_DRIFT = 0.17  # the share of the particles that may cross their median cost in a sweep, on balance
_FIRST_SECONDS, _MOST_FIRST_DRAWS = 0.04, 128  # each chain's draws from the prior: many, where they are cheap


@dataclass(frozen=True, eq=False)
class Start:
    """Points from the reference, with relatives together, and the logarithm of its integral."""

    reference: Reference
    points: Floats
    log_evidence: float = 0.0
    careful_until: float = 1.0  # the beta after which one last stage follows


@dataclass(frozen=True, eq=False)
class Tempered:
    draws: Draws  # from the posterior, as [chain, draw]
    log_evidence: Floats  # by each half, roughly
    approximation: Approximation


def greatest_evidence(runs: Sequence[Tempered]) -> float:
    """Its logarithm, by any half of any run."""
    return max((float(run.log_evidence.max()) for run in runs), default=-math.inf)


def from_prior(mover: Mover) -> Start:
    each = np.clip(_FIRST_SECONDS / mover.step_seconds(mover.chains), DRAWS_PER_CHAIN, _MOST_FIRST_DRAWS)
    return Start((), mover.posterior.space.prior.sample(mover.rng, mover.chains * int(each)))


def from_approximation(mover: Mover, approximation: Approximation) -> Start:
    return Start(approximation, approximation.sample(mover.rng, mover.chains * DRAWS_PER_CHAIN, mover.size))


def from_optima(mover: Mover, laplace: Approximation) -> Start:
    """Its tails are far too light, so each late stage would only free the particles a little more."""
    return replace(from_approximation(mover, laplace), careful_until=_LAST_CAREFUL_BETA)


def temper(
    mover: Mover, start: Start, seconds: float, report: Callable[[float], None], needed: bool = True
) -> Tempered | None:
    """Gives nothing if no point of the start can be solved.

    After `seconds` it hurries, or if it is not `needed` gives up: hurried particles end far from any fit.
    """
    target, limit = Target(mover.posterior, 0.0, start.reference), mover.seconds + seconds
    draws, log_evidence = mover.evaluate(target, start.points), np.full(2, start.log_evidence)
    particles = _PARTICLES_PER_CHAIN * mover.chains
    most_steps = (
        seconds / (_WARM_STAGES if start.reference else _USUAL_STAGES) / mover.step_seconds(particles)
    )
    stage_jump = _STAGE_JUMP if start.reference or mover.cost.is_large else _FROM_PRIOR_JUMP
    while target.beta < 1:
        excesses = [_excess(half) for half in draws.halves]
        if not all(np.isfinite(excess).any() for excess in excesses):
            return None
        hurried, left = mover.seconds > limit, 1 - target.beta
        if hurried and not needed:
            return None
        share = _HURRIED_SHARE if hurried else _WARM_SHARE if start.reference else _KEPT_SHARE
        rise = min(next_rise(excess, left, share * particles * _STATES_EACH / 2) for excess in excesses)
        if mover.seconds > limit + seconds or target.beta > start.careful_until:
            rise = left
        target = replace(target, beta=1.0 if rise == left else target.beta + rise)
        log_weights = [-rise * excess for excess in excesses]
        log_evidence += [special.logsumexp(each) - math.log(len(each)) for each in log_weights]

        mover.tune(target, _resampled(draws, log_weights, _STATES_EACH * particles, mover.rng).points)
        starts = _resampled(draws, log_weights, particles, mover.rng)
        draws = _moved(mover, target, starts, stage_jump, 0 if hurried else most_steps)
        report(target.beta)
    return Tempered(draws.in_chains(mover.chains), log_evidence, mover.geometry.approximation)


def _moved(mover: Mover, target: Target, starts: Draws, jump: float, most_steps: float) -> Draws:
    """Moves the particles by about `jump`, and on for as long as their costs still drift.

    While they drift they lag behind the target, and more stages would only thin them out. The distance that
    they move cannot tell that, as it is measured by their own spread.
    """
    steps = jump / max(mover.jump, _LEAST_JUMP / mover.size if target.reference else 0)
    # The mean jump hides the few unknowns that hardly move, and so many steps cost no more than the map did.
    steps = min(max(steps, mover.fitting_seconds / mover.step_seconds(len(starts.costs))), most_steps)
    is_last = target.beta == 1  # the chains go on from there, for an eighth of the work
    target = Target(mover.posterior) if is_last else target
    while True:
        draws = mover.sweep(target, starts, _STATES_EACH, max(2, round(steps / _STATES_EACH)))
        before, after = _excess(starts), _excess(draws[:, -1])
        drift = np.mean(after < np.median(before)) - np.mean(before < np.median(before))
        most_steps, starts = most_steps - steps, draws[:, -1]
        steps = min(2 * steps + 4, most_steps)
        if is_last or steps < 4 or abs(drift) < _MOST_DRIFT:
            return draws.pooled
        mover.tune(target, draws.pooled.points)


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


def _resampled(draws: Draws, log_weights: list[Floats], count: int, rng: np.random.Generator) -> Draws:
    pairs = zip(draws.halves, log_weights, strict=True)
    return joined([half[systematic(weights, count // 2, rng)] for half, weights in pairs])
