"""One round's fit: the search for optima, then the version space around them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.fit.accuracy import LADDER
from engine.fit.belief import Belief
from engine.fit.consistency import error_limits, judge_fit
from engine.fit.effort import PAPER_MEMBERS, chain_count, default_members, spare_steps
from engine.fit.local import Stopping, descend
from engine.fit.modes import find_modes
from engine.fit.posterior import Posterior
from engine.fit.scatter import Scored
from engine.fit.search import CooperativeSearch, first_guesses
from engine.fit.version_space import Inheritance, Sampler
from engine.record.reports import FitProgress, Progress
from engine.record.settings import Settings
from engine.workers.executor import Work

_INHERITED = 64
_STORED_OPTIMA = 16
# Epochs without a better fit before the search ends, and its limit in counted seconds.
_COLD, _WARM, _MISFIT = (4, 200.0), (2, 30.0), (12, 200.0)
_WARM_LEAST_SECONDS = 0.08  # cheaper problems go on looking for new modes


def learn(
    posterior: Posterior, previous: Belief | None, settings: Settings, seed: Sequence[int], work: Work
) -> Belief:
    work.report(Progress(phase="fitting" if previous else "compiling", fraction=0.0))
    if not len(posterior.space.free):
        return _certain(posterior)
    known = (
        _inherit(posterior, previous, np.random.default_rng([*seed, 0]))
        if previous
        else first_guesses(posterior)
    )
    search = CooperativeSearch(posterior, known, (*seed, 1), work, centred=True)
    search.advance(0.2)
    if not (previous and search.confirmed and search.seconds_of_work > _WARM_LEAST_SECONDS):
        _persist(search, *(_WARM if previous else _COLD))
    if judge_fit(search.objective.posterior, search.best.points[0]).misfits:
        _persist(search, *_MISFIT)
    return spread(search, settings, (*seed, 2), work, previous)


def spread(
    search: CooperativeSearch,
    settings: Settings,
    seed: Sequence[int],
    work: Work,
    previous: Belief | None = None,
) -> Belief:
    """The belief around the optima that a search has found."""
    posterior, optima = search.objective.posterior, search.best
    verdict = judge_fit(posterior, optima.points[0])
    posterior = posterior.tuned(posterior.accuracy, verdict.temperature)
    objective, space = replace(search.objective, posterior=posterior, centred=True), posterior.space
    if verdict.misfits or not search.objective.centred:
        descent = descend(objective, optima.points[:_STORED_OPTIMA], Stopping(), damping=1.0)
        optima = Scored(descent.points, descent.costs).best(_STORED_OPTIMA)

    size = settings.version_space or default_members(search.cost)
    fit = FitProgress({**search.progress(), "planned_members": size})

    def report(fraction: float) -> None:
        work.report(Progress(phase="sampling", fraction=fraction, fit=fit.copy()))

    report(0.0)
    limits = error_limits(posterior, optima.points[0], settings.threshold)
    modes = find_modes(objective, optima, limits)
    inheritance = _inheritance(posterior, previous) if previous else None
    sampler = Sampler(posterior, modes, limits, spare_steps(search.cost, size), seed, work.executor)
    found = sampler.sample(size, inheritance, report)
    fit["members"], fit["acceptance"] = len(found.points), found.acceptance
    fit["evaluations"] += found.evaluations
    report(1.0)
    return Belief(
        names=tuple(posterior.names),
        members=space.vectors(found.points),
        weights=np.full(len(found.points), 1 / len(found.points)),
        estimate=space.vectors(found.points[found.modes == found.modes.min()].mean(axis=0)[None])[0],
        optima=space.vectors(optima.points[:_STORED_OPTIMA]),
        accuracy=posterior.accuracy,
        noise={"temperature": posterior.temperature},
        fit=fit,
        misfits=verdict.misfits,
        notes=[*verdict.notes, *_size_notes(settings, size, len(found.points))],
        fingerprints=posterior.fingerprints,
    )


def _size_notes(settings: Settings, planned: int, found: int) -> Iterator[str]:
    if settings.version_space is None and planned < PAPER_MEMBERS:
        yield f"This model is costly to solve, so the version space has {planned:,} members, not 5,000."
    if found < planned:
        yield f"Only {found:,} of {planned:,} distinct members were found in the work allowed."


def _persist(search: CooperativeSearch, patience: int, most_seconds: float) -> None:
    while search.idle_epochs < patience and search.seconds_of_work < most_seconds:
        search.advance((search.epochs + 1) / (search.epochs + 1 + patience - search.idle_epochs))


def _inherit(posterior: Posterior, previous: Belief, rng: np.random.Generator) -> Floats:
    """The last round's peaks and some of its members. Unknowns that are new start in the prior's middle."""
    members = previous.members[rng.permutation(len(previous.members))[:_INHERITED]]
    vectors = np.concatenate([previous.optima, members])
    centre = np.tile(posterior.space.prior.centre, (len(vectors), 1))
    return posterior.space.adopt(dict(zip(previous.names, vectors.T, strict=True)), centre)


def _inheritance(posterior: Posterior, previous: Belief) -> Inheritance | None:
    """Members carry over only if the data have just grown, and are trusted as before."""
    old = np.isin(posterior.fingerprints, previous.fingerprints)
    if (
        not old.any()
        or old.sum() < len(previous.fingerprints)
        or posterior.temperature != previous.temperature
    ):
        return None
    members = dict(zip(previous.names, previous.members[: chain_count(len(previous.members))].T, strict=True))
    count, space = len(members[previous.names[0]]), posterior.space
    vectors = space.vectors(space.adopt(members, np.tile(space.prior.centre, (count, 1))))
    # An unknown that has just been revealed keeps its old value here: that is what the member had fitted.
    for name in space.revealed.keys() & members.keys():
        vectors[:, space.names.index(name)] = members[name]
    return Inheritance(vectors, old)


def _certain(posterior: Posterior) -> Belief:
    """Every unknown has been revealed."""
    point = np.empty((1, 0))
    belief = Belief.of_members(posterior.names, posterior.space.vectors(point), LADDER[3])
    verdict = judge_fit(posterior.tuned(belief.accuracy), point[0])
    return replace(belief, misfits=verdict.misfits, notes=verdict.notes)
