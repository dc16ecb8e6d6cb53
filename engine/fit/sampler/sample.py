"""The whole sampler: chains are brought to the posterior, and move until their halves agree or work ends."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.fit.effort import Cost, Goal
from engine.fit.posterior import Posterior
from engine.fit.sampler.chains import Chains
from engine.fit.sampler.diagnostics import has_stragglers, judge_columns
from engine.fit.sampler.evidence import log_evidence
from engine.fit.sampler.mover import Mover
from engine.fit.sampler.optima import Optima
from engine.fit.sampler.starts import Earlier, first_draws
from engine.fit.sampler.state import Draws
from engine.record.reports import Diagnostics
from engine.workers.executor import Executor

DRAWS_PER_MEMBER = 1.1  # since some fail the λ test or repeat
RARE_REPEATS = 0.02  # of the draws: leaving out so few that repeat the one before biases nothing
_TEMPERING_SHARE = 0.2  # of the work, for each start
_TEMPERED, _MIXING = 0.3, 0.65  # their shares of the progress that is shown
_BURN_INS = (0.1, 0.5, 0.75)  # shares of each chain to leave out: more if the chains were slow to settle
_LIFETIMES = 3  # the effective draws that each chain must give: one that stands still gives one
_NEARLY_THERE = 0.6  # the share by which the chains may seem too short, to get overtime
_MOST_UNSAMPLED = 0.05  # of the posterior, in modes that the search has found and no chain has
_EVIDENCE_GROWTH = 1.5  # of the work, from one try at the evidence to the next


@dataclass(frozen=True, eq=False)
class Sample:
    draws: Draws  # by chain, spaced evenly
    diagnostics: Diagnostics
    log_evidence: float
    log_evidence_error: float
    seconds: float  # of counted work
    lacks_a_mode: bool  # though its halves agree


# Hears the share of the work that is done, the mover with its counts, and the diagnostics so far.
Watch = Callable[[float, Mover, Diagnostics | None], None]


def sample(
    posterior: Posterior,
    cost: Cost,
    goal: Goal,
    optima: Floats,
    earlier: Earlier | None,
    seed: Sequence[int],
    executor: Executor,
    watch: Watch = lambda *_: None,
) -> Sample:
    """`optima` are the search's points. At the bound on work it ends, whether or not it has converged."""
    mover = Mover(posterior, cost, goal.chains, seed, executor)
    known, seconds = Optima(mover, optima), _TEMPERING_SHARE * goal.seconds

    def report(beta: float) -> None:
        watch(_TEMPERED * beta**0.25, mover, None)

    starts, is_from_inside = first_draws(mover, known, earlier, seconds, goal.with_islands, report)
    fewest_steps = goal.fewest_steps_from_inside if is_from_inside else goal.fewest_steps
    chains = Chains(mover, starts, math.ceil(DRAWS_PER_MEMBER * goal.members / goal.chains))
    needed = max(goal.effective, _LIFETIMES * goal.chains)
    excess_allowed = 4 / goal.effective  # four groups of n effective draws in all have R-hat = 1 + 2 / n
    evidence_due, evidence_effort, lacking = 0.0, 1.0, math.inf
    while True:
        chains.lengthen(lacking)
        is_spent = mover.seconds >= goal.seconds
        if not chains.has_enough_draws or (chains.steps < fewest_steps and not is_spent):
            watch(max(_TEMPERED, mover.seconds / goal.seconds), mover, None)
            continue
        draws, effective, r_hat = _settled_draws(chains, needed, 1 + excess_allowed)
        converged = effective >= needed and r_hat <= 1 + excess_allowed
        # R-hat is noisy, and often falls faster than the chains grow.
        times_too_short = max(needed / effective, math.sqrt((r_hat - 1) / excess_allowed))
        lacking = math.inf if converged else times_too_short - 1
        diagnostics = Diagnostics(
            converged=converged, effective_members=min(effective, goal.members), r_hat=r_hat
        )
        done = _TEMPERED + _MIXING * min(effective / needed, 1)
        watch(max(done, mover.seconds / goal.seconds), mover, diagnostics)

        may_end = converged and mover.seconds >= evidence_due
        if lacking < _NEARLY_THERE and mover.seconds < goal.overtime * goal.seconds:
            continue
        if not is_spent and (not may_end or _worth_more(mover, goal, draws, effective)):
            continue
        evidence, error = log_evidence(mover, *chains.unseen(draws), evidence_effort)
        if is_spent or error <= goal.evidence_error:
            # Halves that lack the same modes agree, and longer chains would not find them.
            lacks = converged and known.unsampled_mass(draws, evidence + 2 * error) > _MOST_UNSAMPLED
            diagnostics["converged"] = converged and not lacks
            return Sample(draws, diagnostics, evidence, error, mover.seconds, lacks)
        evidence_due = _EVIDENCE_GROWTH * mover.seconds
        evidence_effort *= _EVIDENCE_GROWTH


def _settled_draws(chains: Chains, needed: float, r_hat_allowed: float) -> tuple[Draws, float, float]:
    """With their effective members and R-hat. More is left out where they are plenty, but still drift."""
    draws = chains.without(_BURN_INS[0])
    effective, r_hat = _judge(draws)
    for burn_in in _BURN_INS[1:]:
        if r_hat <= r_hat_allowed or effective < needed:
            break
        later = chains.without(burn_in)
        later_effective, later_r_hat = _judge(later)
        if later_r_hat < r_hat:
            draws, effective, r_hat = later, later_effective, later_r_hat
    return draws, effective, r_hat


def _judge(draws: Draws) -> tuple[float, float]:
    """Of the worst unknown. The cost counts as one, since it shows chains that are still spreading out."""
    columns = [draws.points] + [draws.costs[..., None]] * bool(np.ptp(draws.costs) > 1e-6)
    effective, r_hat = judge_columns(np.concatenate(columns, axis=2))
    return float(effective.min()), float(r_hat.max())


def _worth_more(mover: Mover, goal: Goal, draws: Draws, effective: float) -> bool:
    """While there is work to spare, members are made nearly independent, and stragglers are waited for."""
    if mover.seconds >= goal.spare_seconds:
        return False
    repeats = np.mean((draws.points[:, 1:] == draws.points[:, :-1]).all(axis=2))
    return bool(effective < goal.plenty or repeats > RARE_REPEATS or has_stragglers(draws.points))
