"""What can be said of a campaign before it starts, from draws of the prior alone."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.design import effort
from engine.design.criteria.aim import Aim
from engine.design.criteria.blocks import split_into_blocks, total_information
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.coordinates import lasting_unknowns, marginalise
from engine.design.criteria.linearisation import Linearisation
from engine.design.criteria.scales import PredictionScale
from engine.design.tuning.orderable import with_random_settings
from engine.design.tuning.tuner import tuning_seconds
from engine.fit.accuracy import LADDER
from engine.fit.effort import default_members, fit_seconds, measure_cost
from engine.fit.hierarchy.subjects import pooled_problem
from engine.fit.likelihood.future import FutureReadings
from engine.fit.posterior import Posterior
from engine.problem.observation import DataSet, Measured, Series
from engine.problem.problem import Experiment, Problem
from engine.problem.subjects import measured_subjects

_STILL_OPEN = 0.1  # of the prior's width, however much is bought
_ENDLESS_REPEATS = 1e3
_MOST_PURCHASES = 20
_MOST_DRAWS, _ALL_DRAWS = 16, 256  # of settings: for one family, and for all
_POINTS_AT_ONCE = 3 * GROUP
_SWEEP, _ZOOMS = 32, 2  # points along an unknown's range, and times that the steepest step is swept again
_JUMP = 0.25  # of a step's change: a smooth curve keeps about 1/1000 of it after the zooms
_READABLE = 0.1  # noise widths


@dataclass(frozen=True)
class RoundCost:
    members: int
    walks: int
    seconds: float  # rough, on one core


@dataclass(frozen=True, eq=False)
class _Step:
    point: Floats
    size: float  # in noise widths
    is_jump: bool


def estimate_round(problem: Problem) -> RoundCost:
    """Half-way through the budget, as if experiments were bought at random."""
    menu = list(problem.experiments.values())
    purchases = problem.budget / 2 / (np.mean([experiment.price for experiment in menu]) + 1e-100)
    drawn = np.random.default_rng(0).permutation(len(menu))[: int(np.clip(purchases, 1, _MOST_PURCHASES))]
    made_up = [DataSet(menu[k].id, tuple(map(_made_up, menu[k].series))) for k in drawn]
    posterior = Posterior(pooled_problem(problem), [*problem.data, *made_up], as_stated=True)
    cost = measure_cost(posterior.tuned(LADDER[0]), _typical_points(posterior))
    members, size, shortlist = default_members(cost), len(problem.unknowns), min(len(menu), effort.SHORTLIST)
    screening = len(problem.perturbations) * 40 * cost.linearisation / len(posterior.data)
    screening += tuning_seconds(menu)
    walks = effort.default_walks(size, shortlist)
    return RoundCost(
        members, walks, fit_seconds(cost, members) + screening + effort.design_seconds(size, shortlist)
    )


def _made_up(series: Series) -> Measured:
    count = len(series.times) * (series.noise.distribution != "exact")
    return Measured(series, np.ones(count), np.zeros(count, np.int8))


def undeterminable(problem: Problem) -> list[str]:
    """The unknowns that no reading jumps with, and that stay open even if the whole menu is bought many
    times: at every draw tried, and where a reading is steepest in them."""
    posterior = Posterior(problem, () if problem.has_subjects else problem.data, as_stated=True).tuned(
        LADDER[3]
    )
    if not (unknowns := lasting_unknowns(posterior)):
        return []
    typical = _typical_points(posterior)
    columns = np.flatnonzero(_widths_left(posterior, typical) > _STILL_OPEN).tolist()
    if columns:  # a reading may be steep only far from the prior's middle
        anywhere = posterior.space.prior.sample(np.random.default_rng(1), _POINTS_AT_ONCE)
        widths = _widths_left(posterior, anywhere)
        columns = [column for column in columns if widths[column] > _STILL_OPEN]
    steepest = {}
    for column in columns:
        steps = [_steepest_step(posterior, point, column) for point in typical[:4]]
        if not any(step.is_jump for step in steps):
            steepest[column] = max(steps, key=lambda step: step.size).point
    # A switch may be smooth, and yet too narrow for any draw to fall on it.
    columns, points = list(steepest), np.array(list(steepest.values()))
    for first in range(0, len(points), _POINTS_AT_ONCE):
        some = points[first : first + _POINTS_AT_ONCE]
        widths = _widths_left(posterior, np.resize(some, (len(some) + -len(some) % GROUP, some.shape[1])))
        columns = [column for column in columns if widths[column] > _STILL_OPEN]
    return [unknowns[column].name for column in columns]


def _widths_left(posterior: Posterior, points: Floats) -> Floats:
    """For each unknown the least, over the points, of its width as a share of the prior's."""
    members, prior = posterior.space.vectors(points), posterior.space.prior
    linear = Linearisation(posterior, members, Aim(), PredictionScale(posterior, members, Aim()))
    size, blocks = (
        len(linear.unknowns),
        split_into_blocks(linear, _whole_menu(posterior.problem)),
    )
    by_subject: dict[str, list[Series]] = {}
    for series, name in measured_subjects(
        posterior.problem.data if posterior.problem.has_subjects else ()
    ).items():
        by_subject.setdefault(name, []).append(series)
    everything = [*blocks.blocks, *map(tuple, by_subject.values())]
    precision = marginalise(linear.precision + total_information(linear, everything), size)
    information = (precision - prior.pull[:size, :size]) * np.outer(prior.sd[:size], prior.sd[:size])
    strengths, directions = np.linalg.eigh(information)
    # Strengths this far under the largest are the solver's error.
    strengths = np.where(strengths > 1e-13 * strengths[:, -1:], strengths, 0)
    return np.sqrt((directions**2 / (1 + _ENDLESS_REPEATS * strengths[:, None])).sum(axis=2)).min(axis=0)


@np.errstate(all="ignore")
def _steepest_step(posterior: Posterior, point: Floats, column: int) -> _Step:
    """Of any reading, made or on the menu, as this unknown alone crosses its range."""
    problem, space = posterior.problem, posterior.space
    offered = [s for experiment in _whole_menu(problem) for s in experiment.series]
    every = dict.fromkeys([*offered, *(m.series for data_set in problem.data for m in data_set.measured)])
    if not (curves := [series for series in every if series.noise.distribution != "exact"]):
        return _Step(point, 0.0, is_jump=False)
    future, points = FutureReadings(posterior, curves), np.tile(point, (_SWEEP, 1))
    points[:, column] = np.sort(space.prior.sample(np.random.default_rng(2), _SWEEP)[:, column])
    steps: list[float] = []
    for _ in range(1 + _ZOOMS):
        values = future.plan.solve(space.for_new_result(space.vectors(points)), posterior.accuracy).values
        means, widths = future.moments(values, curves)
        changes = np.nan_to_num(np.abs(np.diff(means, axis=0)), posinf=0)
        if not steps:
            noise = np.fmax(np.nanmean(widths, axis=0), 1e-100)
            reading = int((changes.max(axis=0) ** 2 / (changes.sum(axis=0) + noise) / noise).argmax())
        steepest = int(changes[:, reading].argmax())
        steps.append(changes[steepest, reading] / noise[reading])
        points[:, column] = np.linspace(points[steepest, column], points[steepest + 1, column], _SWEEP)
    return _Step(points[0], steps[-1], is_jump=bool(steps[-1] > max(_JUMP * steps[0], _READABLE)))


def _whole_menu(problem: Problem) -> list[Experiment]:
    """With a family at several settings: at any one of them, more may be confounded than at all."""
    rng, menu = np.random.default_rng(3), problem.experiments.values()
    families = [e for e in menu if any(each.kind != "times" or not each.values for each in e.free)]
    draws = max(1, min(_MOST_DRAWS, _ALL_DRAWS // max(len(families), 1)))
    return [*menu, *(with_random_settings(problem, family, rng) for family in families for _ in range(draws))]


def _typical_points(posterior: Posterior) -> Floats:
    """Draws pulled half-way to the prior's middle, where models are most likely to be solvable."""
    prior = posterior.space.prior
    return (prior.sample(np.random.default_rng(0), GROUP) + prior.centre) / 2
