"""Makes the criteria for any experiments, from what is believed now.

    valuation = Valuation(rivals, Aim(), seed, executor)
    expected_gains(valuation.simulated(experiments), [range(len(experiments))])

says what those experiments together would give.
"""

from __future__ import annotations

import copy
import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.design import effort
from engine.design.criteria.aim import Aim
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.coordinates import lasting_unknowns
from engine.design.criteria.criterion import Quantities
from engine.design.criteria.linear import InformationTable, LinearCriterion
from engine.design.criteria.linearisation import Linearisation, Lineariser, target_weights
from engine.design.criteria.matched import MatchedCriterion
from engine.design.criteria.particles import Particles
from engine.design.criteria.regression import TargetRegression
from engine.design.criteria.results import simulate
from engine.design.criteria.scales import PredictionScale
from engine.design.criteria.simulated import SimulatedCriterion
from engine.design.situation import Rival
from engine.design.tasks import share_out
from engine.fit.accuracy import accuracy_for_curves
from engine.fit.likelihood.future import FutureReadings
from engine.fit.posterior import Posterior
from engine.fit.predictions import predicted_curves
from engine.problem.menu import find_experiment
from engine.problem.observation import Series
from engine.problem.problem import Experiment, Problem
from engine.record.models import LIVE
from engine.solve.runs import WORK_PER_SECOND
from engine.workers.executor import Executor

_LEAST_SHARE = 0.1  # of the particles, for a model that is not beaten: fewer could not show how to beat it
_SIMULATED_REPEATS = 3
_TYPICAL_EXPERIMENTS = 16
_MEMBERS_FOR_SCALES = 64


class Valuation:
    """Experiments are given as the first rival's problem has them. `given` are those whose results are to
    come in any case, such as pending orders."""

    def __init__(
        self,
        rivals: Sequence[Rival],
        aim: Aim,
        seed: Sequence[int],
        executor: Executor,
        given: Sequence[Experiment] = (),
    ) -> None:
        self.problem, self.seed, self.executor, self.given = (
            rivals[0].posterior.problem,
            tuple(seed),
            executor,
            tuple(given),
        )
        self.rivals = [rival for rival in rivals if rival.probability >= LIVE]
        self.posteriors = list(map(_for_design, self.rivals))
        probabilities = np.array([rival.probability for rival in self.rivals])
        self._shares = np.maximum(probabilities, _LEAST_SHARE) / np.maximum(probabilities, _LEAST_SHARE).sum()
        # The particles overstate a small doubt, so it counts for that much less.
        doubts = [1 - np.sum((p / p.sum()) ** 2) for p in (probabilities, self._shares)]
        self.aim = replace(aim, models=aim.models * doubts[0] / doubts[1]) if doubts[1] else aim
        self.quantities = self._quantities()
        self.size = int(
            np.bincount(self.quantities.rivals, minlength=1).max()
        )  # the most unknowns of a rival
        first = self.rivals[0].belief.members[:_MEMBERS_FOR_SCALES]
        self._predictions = PredictionScale(self.posteriors[0], first, self.aim)
        self._linearisations: dict[int, list[Linearisation]] = {}

    def _quantities(self) -> Quantities:
        unknowns = [(k, u.name) for k, each in enumerate(self.posteriors) for u in lasting_unknowns(each)]
        names = [name if len(self.rivals) == 1 else f"{self.rivals[k].name}: {name}" for k, name in unknowns]
        weights = np.concatenate([target_weights(posterior, self.aim) for posterior in self.posteriors])
        return Quantities(names, np.array([k for k, _ in unknowns], np.int64), weights)

    def after(self, experiments: Sequence[Experiment]) -> Valuation:
        """With these given too."""
        other = copy.copy(self)
        other.given = (*self.given, *experiments)
        other._linearisations = {
            count: [linear.after(self._curves(experiments, k)) for k, linear in enumerate(each)]
            for count, each in self._linearisations.items()
        }
        return other

    def bound(self, experiment: Experiment, rival: int) -> Experiment:
        """The experiment as this rival's problem has it."""
        problem = self.posteriors[rival].problem
        return (
            experiment
            if problem is self.problem
            else find_experiment(problem, experiment.id, experiment.settings)
        )

    def _curves(self, experiments: Sequence[Experiment], rival: int) -> list[Sequence[Series]]:
        return [self.bound(experiment, rival).series for experiment in experiments]

    def linearisations(self, count: int) -> list[Linearisation]:
        """One for each rival, around about `count` members in all."""
        if count not in self._linearisations:
            self._linearisations[count] = self._around(self.members(count))
        return self._linearisations[count]

    def members(self, count: int) -> list[Floats]:
        """Of each rival, about `count` in all."""
        return [
            np.resize(rival.belief.members, (own, len(rival.belief.names)))
            for rival, own in zip(self.rivals, self._apportioned(count), strict=True)
        ]

    def lineariser(self, rival: int) -> Lineariser:
        posterior, given = self.posteriors[rival], self._curves(self.given, rival)
        version_space = self.rivals[rival].belief.members if posterior.space.is_of_subjects else None
        return Lineariser(posterior, self.aim, self._predictions, version_space, given)

    def _around(self, members: Sequence[Floats]) -> list[Linearisation]:
        return [self.lineariser(k).around(own, self.executor) for k, own in enumerate(members)]

    def _apportioned(self, count: int) -> list[int]:
        return [GROUP * max(1, round(share * count / GROUP)) for share in self._shares]

    def linear(self, experiments: Sequence[Experiment], members: int | None = None) -> LinearCriterion:
        return self._linear(self.linearisations(members or effort.linear_members(self.size)), experiments)

    def _linear(self, linears: Sequence[Linearisation], experiments: Sequence[Experiment]) -> LinearCriterion:
        tables = [
            InformationTable.of(linear, [self.bound(e, k) for e in experiments], self.executor)
            for k, linear in enumerate(linears)
        ]
        return LinearCriterion(tables, self.quantities)

    def particles(self, count: int, scenarios: int) -> Particles:
        beliefs, own_scenarios = [rival.belief for rival in self.rivals], self._apportioned(scenarios)
        # A rival with nothing to learn has one member, which fills its share with copies.
        sizes = (len(belief.members) for belief in beliefs)
        available = (size / own for size, own in zip(sizes, own_scenarios, strict=True) if size > 1)
        each = min([count / sum(own_scenarios), *available])
        counts = [(max(round(each * own), 1), own) for own in own_scenarios]
        return Particles(self.posteriors, beliefs, counts, self.quantities, self._predictions)

    def simulated(
        self, experiments: Sequence[Experiment], repeats: Sequence[int] | None = None
    ) -> SimulatedCriterion:
        """`repeats` says how often each may be bought. By default that is once."""
        everything = [*self.given, *experiments]
        wanted = [*[1] * len(self.given), *(repeats or [1] * len(experiments))]
        wanted = [int(np.clip(count, 1, _SIMULATED_REPEATS)) for count in wanted]
        seconds = self._solve_seconds(everything)
        readings = sum(len(series.times) for experiment in everything for series in experiment.series)
        particles = self.particles(
            effort.particle_count(seconds, readings), effort.scenario_count(self.size, sum(wanted), seconds)
        )
        rivals = range(len(self.rivals))
        tasks = [
            ([self.bound(e, k).series for k in rivals], count, (*self.seed, place, zlib.crc32(e.id.encode())))
            for place, (e, count) in enumerate(zip(everything, wanted, strict=True))
        ]
        found = share_out(self.executor, simulate, (particles,), tasks)
        pending, results = found[: len(self.given)], found[len(self.given) :]
        regression = TargetRegression(
            particles, *([each.regression for each in own] for own in (pending, results))
        )
        linear = self._linear(self._around([particles.scenario_members(k) for k in rivals]), experiments)
        matched = MatchedCriterion(linear, regression, particles, len(experiments))
        return SimulatedCriterion(matched, particles, pending, results)

    def _solve_seconds(self, experiments: Sequence[Experiment]) -> float:
        """Nominal, for one member and all these experiments, from the counted work of a few."""
        tried, posterior = experiments[:: 1 + len(experiments) // 4], self.posteriors[0]
        vectors, work = posterior.space.for_new_result(self.rivals[0].belief.members[:GROUP]), 0.0
        for curves in self._curves(tried, 0):
            if noisy := _noisy(curves):
                work += FutureReadings(posterior, noisy).plan.solve(vectors, posterior.accuracy).work
        return work / WORK_PER_SECOND / len(vectors) * len(experiments) / len(tried)


def _for_design(rival: Rival) -> Posterior:
    """With the noise as the fit settled it, and tolerances that serve curves not yet read."""
    posterior, belief = rival.posterior, rival.belief
    accuracy = accuracy_for_curves(
        posterior, belief.members[:3], _typical_curves(posterior.problem), belief.accuracy
    )
    return posterior.allowing(belief.noise).tuned(accuracy)


def _typical_curves(problem: Problem) -> list[Series]:
    """The predicted ones, and those of a few experiments from all over the menu."""
    menu = list(problem.experiments.values())
    offered = (s for experiment in menu[:: 1 + len(menu) // _TYPICAL_EXPERIMENTS] for s in experiment.series)
    return _noisy(list(dict.fromkeys([*offered, *(series for _, series, _ in predicted_curves(problem))])))


def _noisy(curves: Sequence[Series]) -> list[Series]:
    return [series for series in curves if series.noise.distribution != "exact"]
