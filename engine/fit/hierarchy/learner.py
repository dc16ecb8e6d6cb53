"""One round's fit of a population: pooled optima, the modes that they lead to, and a sample of each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.errors import SolveError
from engine.fit.accuracy import LADDER, vouched_accuracy
from engine.fit.belief import Belief
from engine.fit.effort import EFFECTIVE_MEMBERS, Cost, Effort, default_members
from engine.fit.hierarchy.climb import Mode, climb
from engine.fit.hierarchy.evidence import log_evidence, marginal_costs
from engine.fit.hierarchy.noise import judged
from engine.fit.hierarchy.sample import CHAINS, BlockSample, Sampler, SamplingGoal
from engine.fit.hierarchy.subjects import Subjects, pooled_problem
from engine.fit.optimise.cooperative import CooperativeSearch, first_guesses
from engine.fit.posterior import Posterior
from engine.problem.subjects import subject_names
from engine.record.reports import Diagnostics, FitProgress, Progress
from engine.record.settings import Settings
from engine.solve.runs import WORK_PER_SECOND, Accuracy
from engine.workers.executor import Work

_SEARCHED_SUBJECTS, _SEARCH = 16, (2, 20.0)  # idle epochs and counted seconds
_STARTS, _APART = 4, 10.0  # pooled optima that are followed up, if a tenth of a prior's width apart
_HOPELESS = 10.0, 0.2  # nor if their cost is higher by the first, and the second for each reading
_WORTH_SAMPLING = 8.0  # a mode whose cost is higher by more has no weight
_SAME_MODE = 5.0  # in standard deviations of the posterior
_JUDGINGS = 8
_MOST_SECONDS, _ITERATIONS = 600.0, (300, 3_000)  # counted; the least and the most that a chain is allowed
_VOUCHED_MEMBERS = 4  # each is a solve of every subject
_NLLH_ESTIMATES = 16
_KEPT_SUBJECT_MEMBERS = 256


def learn_population(
    posterior: Posterior,
    previous: Belief | None,
    settings: Settings,
    seed: Sequence[int],
    work: Work,
    effort: Effort,
    accuracy: Accuracy | None = None,
) -> Belief:
    rng = np.random.default_rng([*seed, 0])
    subjects = Subjects(posterior.problem, posterior.data, LADDER[1])
    subjects, starts, fit = _pooled_starts(posterior, subjects, previous, (*seed, 1), work)
    subjects, modes = _modes(posterior, subjects.changed(accuracy), starts, (*seed, 2), work)
    goal = _goal(subjects, modes[0], settings, effort)
    fit["planned_members"] = goal.members

    def watch(fraction: float, diagnostics: Diagnostics) -> None:
        fit["diagnostics"] = diagnostics
        work.report(Progress(phase="sampling", fraction=min(fraction, 1.0), fit=fit.copy()))

    work.report(Progress(phase="sampling", fraction=0.0, fit=fit.copy()))
    samples = [
        Sampler(subjects, mode, goal, (*seed, 3, k), work.executor).run(watch) for k, mode in enumerate(modes)
    ]
    evidences, errors = np.array([log_evidence(subjects, s, (*seed, 4), work.executor) for s in samples]).T
    weights = special.softmax(evidences)
    leading = samples[weights.argmax()]
    points, own = _members(samples, weights, goal.members, rng)
    checked = subjects.vectors(points[:_VOUCHED_MEMBERS], own[:, :_VOUCHED_MEMBERS])
    if (accuracy := vouched_accuracy(subjects.observer, checked, subjects.accuracy)) != subjects.accuracy:
        return learn_population(posterior, previous, settings, seed, work, effort, accuracy)
    centre = leading.points.mean(axis=(0, 1))
    best = climb(subjects, centre, rng, leading.sites.own)
    at_best = np.tile(best.average, (_NLLH_ESTIMATES, 1))

    counted = [sample.diagnostics for sample, weight in zip(samples, weights, strict=True) if weight > 0.01]
    fit["diagnostics"] = diagnostics = min(
        counted, key=lambda each: (each["converged"], each["effective_members"])
    )
    fit["members"], fit["acceptance"] = len(points), leading.acceptance
    fit["evaluations"] += sum(sample.evaluations for sample in samples)
    members = _vectors(posterior, subjects, points, own, rng)
    mean_own = leading.own.mean(axis=(1, 2))[:, None]
    return Belief(
        names=tuple(posterior.names),
        members=members,
        weights=np.full(len(points), 1 / len(points)),
        optima=_vectors(posterior, subjects, best.average[None], mean_own, None),
        estimate=_vectors(posterior, subjects, centre[None], mean_own, None)[0],
        accuracy=subjects.accuracy,
        nllh=float(marginal_costs(subjects, leading.sites, at_best, (*seed, 5), work.executor)[0].mean()),
        log_evidence=float(special.logsumexp(evidences)),
        log_evidence_error=float(np.linalg.norm(weights * errors)),
        diagnostics=diagnostics,
        modes=len(counted),
        seen=None if diagnostics["converged"] else np.array([members.min(axis=0), members.max(axis=0)]),
        noise=dict(subjects.allowances),
        fit=fit,
        subjects=subjects.natural(own[:, :_KEPT_SUBJECT_MEMBERS]),
    )


def _pooled_starts(
    posterior: Posterior, subjects: Subjects, previous: Belief | None, seed: Sequence[int], work: Work
) -> tuple[Subjects, Floats, FitProgress]:
    """Optima for some of the subjects as if they were alike, and the tolerances that those need."""
    space, centre = subjects.space, subjects.space.prior.centre[None]
    if not len(space.free):
        fit = FitProgress(thread_errors=[], evaluations=0, members=0, planned_members=0, acceptance=0.0)
        return subjects.changed(LADDER[2]), centre, fit
    chosen = {*subjects.names[:: -(-len(subjects.names) // _SEARCHED_SUBJECTS)]}
    data = [
        replace(
            data_set,
            measured=tuple(
                m
                for m, name in zip(data_set.measured, names, strict=True)
                if name in chosen or m.series.noise.distribution == "exact"
            ),
        )
        for data_set, names in zip(posterior.data, subject_names(posterior.data), strict=True)
    ]
    pooled = Posterior(
        pooled_problem(posterior.problem),
        [data_set for data_set in data if data_set.measured],
        as_stated=True,
    )
    search = CooperativeSearch(pooled, first_guesses(pooled), seed, work, centred=True)
    search.advance(0.2)
    search.persist(*_SEARCH)

    optima = search.best
    optima = optima[optima.costs < optima.costs[0] + _HOPELESS[0] + _HOPELESS[1] * pooled.observer.size]
    found = dict(zip(pooled.names, pooled.space.vectors(optima.points).T, strict=True))
    for variation in subjects.variations:
        found.pop(variation.spread_name, None)
    starts = space.adopt(found, np.repeat(centre, len(optima.points), axis=0))
    starts = replace(optima, points=starts).best_distinct(_STARTS, _APART * space.prior.sd).points
    if previous:
        starts = np.vstack(
            [starts, space.adopt(dict(zip(previous.names, previous.best_fit, strict=True)), starts[:1])]
        )
    # A pooled fit has wider noise than the subjects have, so its tolerances would be too loose.
    accuracy = search.objective.posterior.accuracy
    return (
        subjects.changed(replace(accuracy, rtol=accuracy.rtol / 10, atol=accuracy.atol / 10)),
        starts,
        search.progress(),
    )


def _climb(subjects: Subjects, task: tuple[Floats, tuple[int, ...]]) -> Mode:
    return climb(subjects, task[0], np.random.default_rng(task[1]))


def _modes(
    posterior: Posterior, subjects: Subjects, starts: Floats, seed: Sequence[int], work: Work
) -> tuple[Subjects, list[Mode]]:
    """Those that may have weight, the best first, under the noise as the best one shows it."""
    for judging in range(_JUDGINGS):
        tasks = [(start, (*seed, judging, k)) for k, start in enumerate(starts)]
        modes = work.executor.map(_climb, (subjects,), tasks)
        costs = np.array([_cost(subjects, mode, seed, work) for mode in modes])
        if not np.isfinite(costs).any():
            lost = np.flatnonzero(np.isinf(modes[0].chains.costs).all(axis=0))[:3]
            names = f" for subject {', '.join(subjects.names[k] for k in lost)}" if len(lost) else ""
            raise SolveError(f"The model cannot be solved{names}, or gives a reading there no chance at all.")
        distinct: list[Mode] = []
        for k in np.argsort(costs):
            gaps = (modes[k].point - other.point for other in distinct)
            is_new = all(
                gap @ other.precision @ gap > _SAME_MODE**2 for gap, other in zip(gaps, distinct, strict=True)
            )
            if is_new and costs[k] < costs.min() + _WORTH_SAMPLING:
                distinct = [*distinct, modes[k]]
        allowances = judged(subjects, distinct[0], posterior.problem.real_noise)
        if allowances is None or judging == _JUDGINGS - 1:
            break
        subjects, starts = subjects.changed(allowances=allowances), np.array([mode.point for mode in modes])
    return subjects, distinct


def _cost(subjects: Subjects, mode: Mode, seed: Sequence[int], work: Work) -> float:
    """The negative logarithm of its weight, by Laplace's approximation."""
    points = np.tile(mode.point, (2, 1))
    costs = marginal_costs(subjects, mode.sites, points, seed, work.executor)[0] + subjects.space.prior.cost(
        points
    )
    return float(costs.mean() + np.linalg.slogdet(mode.precision)[1] / 2)


def _goal(subjects: Subjects, mode: Mode, settings: Settings, effort: Effort) -> SamplingGoal:
    work = subjects.solve(mode.chains.points, mode.chains.own).work / len(mode.chains.points)
    evaluation = work / WORK_PER_SECOND + 3e-7 * len(subjects.names)
    members = settings.version_space or default_members(Cost(evaluation, 0.0, len(mode.point)))
    iterations = np.clip(_MOST_SECONDS / (2 * CHAINS * evaluation), *_ITERATIONS) * effort.share
    iterations = min(iterations, effort.most_seconds / (2 * CHAINS * evaluation))
    return SamplingGoal(members, min(members, EFFECTIVE_MEMBERS), max(int(iterations), 1), evaluation)


def _members(
    samples: Sequence[BlockSample], weights: Floats, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Points and own values, in a random order."""
    points, own = [], []
    for sample, share in zip(samples, rng.multinomial(count, weights), strict=True):
        chosen = rng.permutation(CHAINS * sample.points.shape[1])[:share]
        points.append(sample.points[chosen % CHAINS, chosen // CHAINS])
        own.append(sample.own[:, chosen % CHAINS, chosen // CHAINS])
    order = rng.permutation(count)
    return np.concatenate(points)[order], np.concatenate(own, axis=1)[:, order]


def _vectors(
    posterior: Posterior, subjects: Subjects, points: Floats, own: Floats, rng: np.random.Generator | None
) -> Floats:
    """As the whole problem has them, with the deviations of the subjects that it follows.

    One that has no readings yet is drawn from the population, or with no `rng` is typical.
    """
    columns = dict(zip(subjects.space.names, subjects.space.vectors(points).T, strict=True))
    typical, spreads = subjects.distribution(points)
    for variation, deviations in zip(subjects.variations, (own - typical) / spreads, strict=True):
        columns |= zip(map(variation.deviation_of, subjects.names), deviations.T, strict=True)
    for name in (name for name in posterior.names if name not in columns):
        columns[name] = rng.standard_normal(len(points)) if rng else np.zeros(len(points))
    return np.column_stack([columns[name] for name in posterior.names])
