"""The whole sampler: chains are brought to the posterior, and move until their halves agree or work ends."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.fit.effort import Cost, Goal
from engine.fit.posterior import Posterior
from engine.fit.sampler.diagnostics import judge_columns
from engine.fit.sampler.evidence import log_evidence
from engine.fit.sampler.mover import Mover
from engine.fit.sampler.optima import Optima
from engine.fit.sampler.starts import Earlier, first_draws
from engine.fit.sampler.state import Draws, Target, joined
from engine.record.reports import Diagnostics
from engine.workers.executor import Executor

SPARE = 1.1  # draws for each member, since some fail the λ test or repeat
RARE_REPEATS = 0.02
_TEMPERING_SHARE = 0.2  # of the work, for each start
_BURN_IN = 0.25  # the share of each chain that is left out
_LIFETIMES = 3  # the effective draws that each chain must give: one that stands still gives one
_FEWEST_DRAWS = 16  # of a chain
_GROWTH = (0.08, 0.3)  # of the chains between two looks at them: the least is for when they nearly suffice
_SHORTEST_SWEEP, _LONGEST_SWEEP = 0.3, 4.0  # in seconds: a look must cost little beside it
_RETUNING_GROWTH, _RETUNING_WORK = 1.5, 3.0  # of the chains; in multiples of what tuning costs
_MOST_UNSAMPLED = 0.05  # of the posterior, in modes that the search has found and no chain has
_EVIDENCE_GROWTH = 1.5  # of the work, from one try at the evidence to the next
_BOUND_DRAWS = 0.6  # effective draws for each member, beyond which more are of little use


@dataclass(frozen=True, eq=False)
class Sample:
    draws: Draws  # by chain, spaced evenly
    diagnostics: Diagnostics
    log_evidence: float
    log_evidence_error: float
    seconds: float  # of counted work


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
    mover = Mover(posterior, cost, goal.chains, seed, executor)
    known, seconds = Optima(mover, optima), _TEMPERING_SHARE * goal.seconds
    starts = first_draws(mover, known, earlier, seconds, lambda beta: watch(0.3 * beta**0.25, mover, None))
    chains = _Chains(mover, starts[:, -1], max(_FEWEST_DRAWS, math.ceil(SPARE * goal.members / goal.chains)))
    needed, evidence_due, evidence_effort = max(goal.effective, _LIFETIMES * goal.chains), 0.0, 1.0
    # Four groups of n effective draws in all differ by chance by R-hat = 1 + 2 / n.
    excess_allowed, lacking = 4 / goal.effective, math.inf
    while True:
        draws = chains.lengthen(lacking)
        if draws.costs.shape[1] < chains.wanted:
            continue
        effective, r_hat = _judge(draws)
        converged = effective >= needed and r_hat <= 1 + excess_allowed
        # R-hat is noisy, and often falls faster than the chains grow.
        lacking = (
            math.inf if converged else max(needed / effective, math.sqrt((r_hat - 1) / excess_allowed)) - 1
        )
        diagnostics = Diagnostics(
            converged=converged, effective_members=min(effective, goal.members), r_hat=r_hat
        )
        watch(max(0.3 + 0.65 * min(effective / needed, 1), mover.seconds / goal.seconds), mover, diagnostics)
        spent = mover.seconds >= goal.seconds
        if spent or (
            converged and mover.seconds >= evidence_due and not _worth_more(mover, goal, draws, effective)
        ):
            evidence, error = log_evidence(mover, draws, evidence_effort)
            if spent or error <= goal.evidence_error:
                # Halves that lack the same modes agree, and longer chains would not find them.
                if converged and known.unsampled_mass(draws, evidence + 2 * error) > _MOST_UNSAMPLED:
                    diagnostics["converged"] = False
                return Sample(draws, diagnostics, evidence, error, mover.seconds)
            evidence_due, evidence_effort = (
                _EVIDENCE_GROWTH * mover.seconds,
                _EVIDENCE_GROWTH * evidence_effort,
            )


def _judge(draws: Draws) -> tuple[float, float]:
    """Of the worst unknown. The cost counts as one, since it shows chains that are still spreading out."""
    columns = [draws.points] + [draws.costs[..., None]] * bool(np.ptp(draws.costs) > 1e-6)
    effective, r_hat = judge_columns(np.concatenate(columns, axis=2))
    return float(effective.min()), float(r_hat.max())


def _worth_more(mover: Mover, goal: Goal, draws: Draws, effective: float) -> bool:
    """While it costs next to nothing, members are made nearly independent."""
    repeats = np.mean((draws.points[:, 1:] == draws.points[:, :-1]).all(axis=2))
    wanting = effective < _BOUND_DRAWS * goal.members or repeats > RARE_REPEATS
    return bool(wanting and mover.seconds < goal.spare_seconds)


class _Chains:
    """Every chain's history at the posterior, thinned to between `wanted` draws and twice that."""

    def __init__(self, mover: Mover, starts: Draws, wanted: int) -> None:
        self._mover, self._target, self.wanted = mover, Target(mover.posterior), wanted
        self._history = starts[:, None]
        self._spacing, self._steps = 2, 0
        self._tuned_at = (_FEWEST_DRAWS, -math.inf)

    @property
    def _kept(self) -> Draws:
        return self._history[:, math.ceil(_BURN_IN * self._history.costs.shape[1]) :]

    def lengthen(self, lacking: float) -> Draws:
        """The draws that count, after one more sweep. The chains seem too short by the share `lacking`."""
        mover, length = self._mover, self._history.costs.shape[1]
        grown = self._steps >= _RETUNING_GROWTH * self._tuned_at[0]
        if grown and mover.seconds - self._tuned_at[1] >= _RETUNING_WORK * mover.fitting_seconds:
            mover.stress_slow_unknowns(self._kept.points)
            mover.tune(self._target, self._kept.pooled.points)
            self._tuned_at = (self._steps, mover.seconds)
        each = self._spacing * mover.step_seconds
        most = min(max(_GROWTH[1] * length, self.wanted / 2), _LONGEST_SWEEP / each)
        count = math.ceil(min(max(max(lacking, _GROWTH[0]) * length, _SHORTEST_SWEEP / each), most))
        fresh = mover.sweep(self._target, self._history[:, -1], count, self._spacing)
        self._history, self._steps = (
            joined([self._history, fresh], axis=1),
            self._steps + count * self._spacing,
        )
        if self._kept.costs.shape[1] >= 2 * self.wanted + 2:
            self._history, self._spacing = self._history[:, ::-2][:, ::-1], 2 * self._spacing
        return self._kept
