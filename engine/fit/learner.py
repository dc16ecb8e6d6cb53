"""One round's fit: the search for optima, the noise as the residuals show it, and then the version space."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.fit.accuracy import LADDER
from engine.fit.belief import Belief
from engine.fit.effort import (
    PAPER_MEMBERS,
    Cost,
    Effort,
    Goal,
    affords_profiles,
    default_members,
    may_hide_modes,
    resumed_goal,
    sampling_goal,
    worth_scouting,
)
from engine.fit.failures import failure_notes
from engine.fit.hierarchy.learner import learn_population
from engine.fit.inheritance import inherited_guesses, inherited_members, lineage_of
from engine.fit.lambda_test import LambdaTest
from engine.fit.likelihood.allowances import Allowances
from engine.fit.likelihood.imposed import as_imposed
from engine.fit.likelihood.settle import Settled, settle
from engine.fit.optimise.best_fit import best_fit
from engine.fit.optimise.cooperative import CooperativeSearch, first_guesses
from engine.fit.optimise.local import Stopping, descend
from engine.fit.optimise.objective import Objective
from engine.fit.optimise.scored import Scored
from engine.fit.posterior import Posterior
from engine.fit.profiles import far_optima, rough_ends
from engine.fit.sampler.mover import Mover
from engine.fit.sampler.sample import Sample
from engine.fit.sampler.second_try import checked_sample
from engine.fit.transport.approximation import separate_modes
from engine.fit.version_space import Members, central_estimate, choose_members
from engine.record.reports import Diagnostics, FitProgress, Progress
from engine.record.settings import Settings
from engine.workers.executor import Work

_STORED_OPTIMA = 16
# Epochs without a better fit before the search ends, and its limit in counted seconds.
_COLD_PATIENCE, _COLD_SECONDS = 4, 200.0
_WARM_PATIENCE, _WARM_SECONDS = 2, 30.0  # where it starts from an earlier fit
_MOST_MODES, _MANY_MODES_SECONDS = 8, 35.0
_WARM_LEAST_SECONDS = 0.08  # cheaper problems go on looking for new modes
_NOTABLE_FAILING = 0.05  # of the draws, in the λ test
_GOOD_OPTIMUM = 3.0  # in log-density, under the best


def learn(
    posterior: Posterior,
    previous: Belief | None,
    settings: Settings,
    seed: Sequence[int],
    work: Work,
    effort: Effort = Effort(),  # noqa: B008 (it is frozen)
    noise: Allowances | None = None,
) -> Belief:
    """Given the `previous` belief about these very data, it works on from there, for twice as long.

    Given `noise`, it allows for just that, and does not settle its own.
    """
    work.report(Progress(phase="fitting" if previous else "compiling", fraction=0.0))
    if posterior.space.is_of_subjects:
        return learn_population(posterior, previous, settings, seed, work, effort)
    if not len(posterior.space.free):
        return _certain(posterior, seed, work, noise)
    if noise is not None:
        posterior = posterior.allowing(noise)
    elif previous:
        posterior = posterior.allowing(previous.noise)
    if previous:
        known = inherited_guesses(posterior, previous, np.random.default_rng([*seed, 0]))
    else:
        known = first_guesses(posterior)
    search = CooperativeSearch(posterior, known, (*seed, 1), work, centred=True)
    _run_search(search, min(effort.share, 1), is_warm=previous is not None)
    if noise is None:
        settled = settle(search.objective.posterior, search.best, (*seed, 2), work)
    else:
        settled = as_imposed(search.objective.posterior, search.best)
    return believe(settled, search.cost, search.progress(), previous, settings, (*seed, 3), work, effort)


def _run_search(search: CooperativeSearch, share: float, is_warm: bool) -> None:
    """For at most this `share` of the usual work. It `is_warm` if it starts from an earlier fit."""
    search.advance(0.2)
    if is_warm:
        is_pressed = share < 1 or search.seconds_of_work > _WARM_LEAST_SECONDS
        if not (search.confirmed and is_pressed):
            search.persist(_WARM_PATIENCE, _WARM_SECONDS * share)
    else:
        search.persist(_COLD_PATIENCE, _COLD_SECONDS * share)
        if may_hide_modes(search.cost):  # where several modes have been found, there are likely more
            search.persist(_COLD_PATIENCE * min(search.modes, _MOST_MODES), _MANY_MODES_SECONDS * share)
    search.conclude()


def believe(
    settled: Settled,
    cost: Cost,
    searched: FitProgress,
    previous: Belief | None,
    settings: Settings,
    seed: Sequence[int],
    work: Work,
    effort: Effort,
) -> Belief:
    """Samples the posterior whose optima a search has found."""
    posterior, space, rng = settled.posterior, settled.posterior.space, np.random.default_rng([*seed, 0])
    size = settings.version_space or default_members(cost)
    earlier = inherited_members(posterior, previous, rng) if previous else None
    if previous and previous.lineage and earlier and earlier.same:
        goal = resumed_goal(cost, size, effort, previous.lineage.seconds)
    else:
        goal = sampling_goal(cost, size, effort, warm=earlier is not None)
    fit = FitProgress({**searched, "planned_members": size})

    def watch(fraction: float, mover: Mover, diagnostics: Diagnostics | None) -> None:
        fit["evaluations"], fit["acceptance"] = searched["evaluations"] + mover.evaluations, mover.acceptance
        if diagnostics:
            fit["diagnostics"], fit["members"] = diagnostics, size
        work.report(Progress(phase="sampling", fraction=min(fraction, 1.0), fit=fit.copy()))

    work.report(Progress(phase="sampling", fraction=0.0, fit=fit.copy()))
    known = settled.optima.points
    if earlier is None and worth_scouting(cost, goal):
        known = np.vstack([known, far_optima(posterior, known, work)])
    found, posterior = checked_sample(posterior, cost, goal, known, earlier, seed, work.executor, watch)
    if found is None:  # without the earlier members, it needs all the care of a first fit
        finer = replace(settled, posterior=posterior)
        return believe(finer, cost, searched, None, settings, seed, work, effort)
    optima = _with_the_samplers_best(posterior, settled.optima, found)
    best = best_fit(posterior, optima.points)
    test = LambdaTest.around(posterior, optima.points[0], settings.threshold)
    members = choose_members(found.draws, size, test, cost, rng, work.executor)
    diagnostics = found.diagnostics.copy()
    diagnostics["effective_members"] = min(diagnostics["effective_members"], len(members.points))
    if not len(members.points):
        members = Members(optima.points[:1], np.zeros(1, np.int64), 1.0)
        diagnostics["converged"] = False
    fit["members"], fit["diagnostics"] = len(members.points), diagnostics

    vectors, seen = space.vectors(members.points), None
    if not diagnostics["converged"]:
        seen = _all_seen(posterior, found, optima, work, affords_profiles(cost, goal))
    return Belief(
        names=tuple(posterior.names),
        members=vectors,
        weights=np.full(len(vectors), 1 / len(vectors)),
        optima=np.vstack([best.vector, space.vectors(optima.points[:_STORED_OPTIMA])]),
        estimate=space.vectors(central_estimate(members.points, test)[None])[0],
        accuracy=posterior.accuracy,
        nllh=best.nllh,
        log_evidence=found.log_evidence,
        log_evidence_error=found.log_evidence_error,
        diagnostics=diagnostics,
        modes=len(separate_modes(members.points)),
        seen=seen,
        noise=settled.noise,
        fit=fit,
        notes=[*failure_notes(posterior, members.points, rng), *_size_notes(settings, goal, members)],
        lineage=lineage_of(posterior, vectors, members.chains, found.seconds),
    )


def _with_the_samplers_best(posterior: Posterior, optima: Scored, found: Sample) -> Scored:
    """The chains may have reached a better optimum than the search did."""
    draws = found.draws.pooled
    starts = draws.points[np.argsort(draws.costs)[:1]]
    reached = descend(
        Objective(posterior), starts, Stopping(to_beat=optima.costs[0], patience=10), damping=1.0
    )
    return reached.scored + optima if reached.costs[0] < optima.costs[0] - 0.1 else optima


def _all_seen(posterior: Posterior, found: Sample, optima: Scored, work: Work, profiled: bool) -> Floats:
    """Each unknown's least and greatest value in any chain, at a good optimum, or by its profile."""
    good = optima.points[optima.costs <= optima.costs[0] + _GOOD_OPTIMUM]
    points = np.vstack([found.draws.pooled.points, good])
    if profiled:
        points = np.vstack([points, rough_ends(posterior, optima.points, work)])
    return posterior.space.vectors(np.array([points.min(axis=0), points.max(axis=0)]))


def _size_notes(settings: Settings, goal: Goal, members: Members) -> Iterator[str]:
    if settings.version_space is None and goal.members < PAPER_MEMBERS:
        yield f"This model is costly to solve, so the version space has {goal.members:,} members, not 5,000."
    if members.failing > _NOTABLE_FAILING:
        yield (
            f"The λ test rejects {members.failing:.0%} of the posterior, so the intervals may be too narrow. "
            "A higher threshold keeps more."
        )


def _certain(posterior: Posterior, seed: Sequence[int], work: Work, noise: Allowances | None) -> Belief:
    """Every unknown has been revealed."""
    point = np.empty((1, 0))
    tuned, only = posterior.tuned(LADDER[3]), Scored(point, np.zeros(1))
    settled = settle(tuned, only, seed, work) if noise is None else as_imposed(tuned.allowing(noise), only)
    return replace(
        Belief.of_members(posterior.names, posterior.space.vectors(point), LADDER[3]),
        nllh=best_fit(settled.posterior, point).nllh,
        log_evidence=-float(settled.posterior.cost(point)[0] + settled.posterior.constant),
        log_evidence_error=0.0,
        diagnostics=Diagnostics(converged=True, effective_members=1.0, r_hat=1.0),
        noise=settled.noise,
    )
