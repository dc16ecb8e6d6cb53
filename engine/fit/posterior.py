"""The likelihood of all the data, for many parameter vectors at once."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.fit.forward import forward_of
from engine.fit.likelihood.allowances import BINDING, Allowances, constant_of, prices, stretches_of
from engine.fit.likelihood.observer import Observer
from engine.fit.likelihood.views import View
from engine.fit.space import Space
from engine.problem.day_gains import allowing_for_days
from engine.problem.observation import DataSet, Series
from engine.problem.problem import Problem
from engine.solve.runs import Accuracy, Solution, precise_for
from engine.workers.executor import checkpoint

_CHUNK_NUMBERS = 2**20  # a chunk's solution stays in the processor's cache
_CHUNK_LEAST = 8


@dataclass(frozen=True, eq=False)
class Evaluation:
    llh: float
    chi2: float
    simulations: Floats
    doubt: str | None  # why a solve could not be vouched for


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The cost around each of some points."""

    cost: Floats
    gradient: Floats
    curvature: Floats


class Posterior:
    """Costs are negative log-likelihoods less `constant`; a failed solve's is infinite.

    They are under the noise as `allowances` has it. `negative_log_likelihood`, `gradient` and `evaluate` are
    always under the noise as stated. The prior is apart, in `space.prior`. A copy sent to a worker leaves
    the menu of its `problem` behind.
    """

    def __init__(self, problem: Problem, data: Sequence[DataSet], as_stated: bool = False) -> None:
        """Unless it is to be `as_stated`, `self.problem` has a gain for repeats that disagree."""
        if not as_stated:
            problem, data = allowing_for_days(problem, data, partial(_has_own_scale, problem))
        self.problem, self.data = problem, tuple(data)
        self.forward = forward_of(problem, (m.series for data_set in data for m in data_set.measured))
        self.space = Space(problem, data, self.forward)
        self.names = self.space.names
        self.accuracy = Accuracy()
        self._stated = self._readings = _Readings(self, {})

    def tuned(self, accuracy: Accuracy) -> Posterior:
        other = self._copy()
        other.accuracy = accuracy
        return other

    def allowing(self, allowances: Allowances) -> Posterior:
        """The same data under the noise as a fit has settled it, or with {} as it is stated."""
        other = self._copy()
        changes = any(allowances.get(key) for key in BINDING)
        other._readings = _Readings(self, allowances) if changes else self._stated
        return other

    def _copy(self) -> Posterior:
        other = object.__new__(Posterior)
        vars(other).update(vars(self))
        return other

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"problem": replace(self.problem, experiments={}, data=())}

    @property
    def allowances(self) -> Allowances:
        return self._readings.allowances

    @property
    def observer(self) -> Observer:
        if self.space.is_of_subjects:
            raise InputError(
                'This cannot be done where unknowns have between = "subject": it needs one likelihood of all '
                "the readings. `eden fit` and `eden run` give intervals."
            )
        return self._readings.observer

    @property
    def constants(self) -> Floats:
        """By data set, what its cost leaves out of its negative log-likelihood and the allowances' prior."""
        return self._readings.constants

    @property
    def constant(self) -> float:
        return self._readings.constant

    @property
    def fingerprints(self) -> list[str]:
        """One for each data set, which changes if it is corrected or its noise is settled otherwise."""
        digests = [hashlib.sha256(data_set.name.encode()) for data_set in self.data]
        for digest, data_set in zip(digests, self.data, strict=True):
            digest.update(b"".join(measured.values.tobytes() for measured in data_set.measured))
        for stretch in self._readings.stretches:
            digests[stretch.owner].update(np.append(stretch.trust, stretch.correlation_time).tobytes())
        return [digest.hexdigest()[:16] for digest in digests]

    def solve(self, points: Floats, gradients: bool = False) -> Solution:
        return self.observer.plan.solve(self.space.vectors(points), self.accuracy, gradients)

    def cost(self, points: Floats, view: View = "working") -> Floats:
        return self.assess(points, view)[0]

    def cost_by_data_set(self, points: Floats) -> Floats:
        """[point, data set]. With their `constants`."""
        return self._totals(self.space.vectors(points), self.accuracy, "working")[0] + self.constants

    def assess(self, points: Floats, view: View = "working") -> tuple[Floats, Floats]:
        """Each point's cost, and its error on each data set."""
        totals = self._totals(self.space.vectors(points), self.accuracy, view)
        return totals[0].sum(axis=1), totals[1]

    def quadratic(self, points: Floats, view: View = "working") -> Quadratic:
        vectors, free = self.space.vectors(points), self.space.free
        cost, gradient, curvature = self._linearise(vectors, self.accuracy, view, curved=True)
        stretch = self.space.stretch(vectors)
        if len(free) < len(self.names):
            gradient, curvature = gradient[:, free], curvature[:, free[:, None], free]
        with np.errstate(over="ignore", invalid="ignore"):
            curvature *= stretch[:, :, None] * stretch[:, None, :]
            gradient *= stretch
            failed = ~(np.abs(cost) + np.abs(gradient).sum(axis=1) + np.einsum("nii->n", curvature) < 1e150)
        cost[failed], gradient[failed], curvature[failed] = np.inf, 0, 0
        return Quadratic(cost, gradient, curvature)

    def negative_log_likelihood(self, vectors: Floats, accuracy: Accuracy) -> Floats:
        stated = self.allowing({}) if self.allowances else self
        return stated._totals(vectors, accuracy, "exact")[0].sum(axis=1) + stated.constant

    def nllh_of_one(self, vector: Floats, accuracy: Accuracy) -> float:
        """The same for a caller that asks again and again, one vector at a time. It has its own kernel."""
        observer = self.allowing({}).observer if self.allowances else self.observer
        values = observer.plan.for_single_vectors.solve(vector[None], accuracy).values
        cost = sum(observer.totals(values, len(self.data), "exact")[0, 0].tolist()) + self._stated.constant
        return cost if math.isfinite(cost) else math.inf

    def gradient(self, vectors: Floats, accuracy: Accuracy) -> tuple[Floats, Floats]:
        """The negative log-likelihood, and its derivatives by the natural values."""
        stated = self.allowing({})
        cost, gradient, _ = stated._linearise(vectors, accuracy, "exact", curved=False)
        return cost + stated.constant, gradient

    def evaluate(self, values: Mapping[str, float], accuracy: Accuracy | None = None) -> Evaluation:
        """Simulations are in the order of the data, and NaN where a solve failed."""
        observer = self._stated.observer
        vector = np.array([[values[name] for name in self.names]], float)
        solution = observer.plan.vouched(
            vector, accuracy or precise_for(len(self.forward.simulator.system.states))
        )
        solved = solution.values
        errors, _, residuals = (each[0] for each in observer.details(solved, "exact"))
        simulations = [np.full(sum(len(m.values) for m in each.measured), np.nan) for each in self.data]
        chi2 = 0.0
        for stretch, own in observer.positions.items():
            simulations[stretch.owner][stretch.numbers] = solved[0, own]
            chi2 += (errors[own] if stretch.censored else residuals[own] ** 2).sum()
        cost = observer.totals(solved, len(self.data), "exact")[0].sum() + self._stated.constants.sum()
        simulated = np.concatenate([np.empty(0), *simulations])
        return Evaluation(-float(cost), float(chi2), simulated, solution.doubts.get(0))

    def _totals(self, vectors: Floats, accuracy: Accuracy, view: View) -> Floats:
        totals = np.empty((2, len(vectors), len(self.data)))
        for chunk in chunks(len(vectors), self.observer.width):
            values = self.observer.plan.integrate(vectors[chunk], accuracy).values
            totals[:, chunk] = self.observer.totals(values, len(self.data), view)
        totals[~np.isfinite(totals)] = np.inf
        return totals

    def _linearise(
        self, vectors: Floats, accuracy: Accuracy, view: View, curved: bool
    ) -> tuple[Floats, Floats, Floats]:
        count, size = vectors.shape
        cost, gradient = np.empty(count), np.empty((count, size))
        curvature = np.empty((count, size, size) if curved else 0)
        for chunk in chunks(count, self.observer.width * size):
            solution = self.observer.plan.integrate(vectors[chunk], accuracy, gradients=True)
            rows = solution.gradients
            assert rows is not None
            with np.errstate(over="ignore", invalid="ignore"):
                totals = self.observer.totals(solution.values, len(self.data), view)
                cost[chunk] = totals[0].sum(axis=1)
                gradient[chunk] = self.observer.linearise(solution.values, rows, view)
                if curved:
                    np.matmul(rows.transpose(0, 2, 1), rows, out=curvature[chunk])
        return cost, gradient, curvature


def _has_own_scale(problem: Problem, series: Series) -> bool:
    fresh = (unknown.name for unknown in problem.unknowns if unknown.per_result)
    return any(forward_of(problem).depends_on(name, [series]) for name in fresh)


class _Readings:
    """The data under one view of their noise. Compiled code stays in the process that made it."""

    def __init__(self, posterior: Posterior, allowances: Allowances) -> None:
        self.allowances, self._data = allowances, posterior.data
        self._forward, self._columns = posterior.forward, len(posterior.names)
        self.stretches = [
            stretch
            for owner, data_set in enumerate(posterior.data)
            for stretch in stretches_of(data_set, owner, posterior.space.columns_of[owner], allowances)
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "observer"}

    @cached_property
    def observer(self) -> Observer:
        return Observer(self._forward, self.stretches, self._columns)

    @cached_property
    def constant(self) -> float:
        return float(self.constants.sum())

    @cached_property
    def constants(self) -> Floats:
        constants = prices(self._data, self.allowances)
        for stretch in self.stretches:
            constants[stretch.owner] += constant_of(stretch)
        if drift := self.observer.drift:
            np.add.at(constants, self.observer.visit_owners, drift.log_widths)
        return constants


def chunks(count: int, numbers_each: int) -> Iterator[slice]:
    step = max(_CHUNK_LEAST, _CHUNK_NUMBERS // max(numbers_each, 1) // _CHUNK_LEAST * _CHUNK_LEAST)
    for start in range(0, count, step):
        checkpoint()
        yield slice(start, start + step)
