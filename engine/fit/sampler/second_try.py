"""A sample is taken again if it lacks a mode, or if the solver's errors have shaped it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.fit.accuracy import vouched_accuracy
from engine.fit.effort import Cost, Goal
from engine.fit.posterior import Posterior
from engine.fit.sampler.sample import Sample, Watch, sample
from engine.fit.sampler.starts import Earlier
from engine.fit.sampler.tempering import Start
from engine.workers.executor import Executor

_LEAST_SHARE = 0.25  # of the bound on work, that a second try may use however much the first took


def checked_sample(
    posterior: Posterior,
    cost: Cost,
    goal: Goal,
    optima: Floats,
    earlier: Earlier | None,
    seed: Sequence[int],
    executor: Executor,
    watch: Watch,
) -> tuple[Sample | None, Posterior]:
    """With the posterior at the accuracy that holds for the draws. With no sample, the fit starts afresh."""
    found = sample(posterior, cost, goal, optima, earlier, (*seed, 1), executor, watch)
    if found.lacks_a_mode:
        start = Start(tuple(range(len(posterior.data))), found.draws.pooled.points, found.log_evidence)
        so_far = Earlier(start.points, same=False, narrowed=True, start=start)
        again = sample(posterior, cost, _rest(goal, found), optima, so_far, (*seed, 2), executor, watch)
        if again.diagnostics["converged"] or _holds_more(again, found):
            found = replace(again, seconds=found.seconds + again.seconds)

    points = found.draws.pooled.points
    accuracy = vouched_accuracy(posterior.observer, posterior.space.vectors(points), posterior.accuracy)
    if accuracy == posterior.accuracy:
        return found, posterior
    # A fresh start owes nothing to the rough solves. With many unknowns it is too dear, so the chains go on.
    posterior = posterior.tuned(accuracy)
    if not cost.is_large:
        return None, posterior
    earlier, goal = Earlier(points, same=True, narrowed=True), replace(_rest(goal, found), fewest_steps=0)
    finer, posterior = checked_sample(posterior, cost, goal, optima, earlier, seed, executor, watch)
    return finer and replace(finer, seconds=finer.seconds + found.seconds), posterior


def _rest(goal: Goal, found: Sample) -> Goal:
    return replace(goal, seconds=max(goal.seconds - found.seconds, _LEAST_SHARE * goal.seconds))


def _holds_more(one: Sample, other: Sample) -> bool:
    """Chains that lack a part of the posterior lack its share of the evidence too."""
    error = np.hypot(one.log_evidence_error, other.log_evidence_error)
    return bool(one.log_evidence > other.log_evidence + 2 * error)
