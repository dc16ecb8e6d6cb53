"""The likelihood of all the data, for many parameter vectors at once."""

from __future__ import annotations

import copy
import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.fit.forward import forward_of
from engine.fit.observer import Observer, Stretch, Variation
from engine.fit.space import Space
from engine.fit.terms import LOG_FACTORS, View
from engine.problem.observation import DataSet, Measured
from engine.problem.problem import Problem
from engine.solve.runs import Accuracy, Solution
from engine.workers.executor import checkpoint

PRECISE = Accuracy(rtol=1e-9, atol=1e-16, max_steps=500_000)
_CHUNK_NUMBERS = 2**20  # a chunk's solution stays in the processor's cache
_CHUNK_LEAST = 8


@dataclass(frozen=True, eq=False)
class Evaluation:
    llh: float
    chi2: float
    simulations: Floats


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The cost around each of some points."""

    cost: Floats
    gradient: Floats
    curvature: Floats


class Posterior:
    """Costs are negative log-likelihoods less a constant, over `temperature`; a failed solve's is infinite.

    The prior is apart, in `space.prior`. A copy sent to a worker leaves `problem`, with its menu, behind.
    """

    def __init__(self, problem: Problem, data: Sequence[DataSet]) -> None:
        self.problem, self.data = problem, tuple(data)
        self.forward = forward_of(problem, (m.series for data_set in data for m in data_set.measured))
        self.space = Space(problem, data, self.forward)
        self.names = self.space.names
        self.accuracy, self.temperature = Accuracy(), 1.0
        self.stretches_of = {
            measured: _stretches(measured, owner, self.space)
            for owner, data_set in enumerate(data)
            for measured in data_set.measured
        }

    def tuned(self, accuracy: Accuracy, temperature: float = 1.0) -> Posterior:
        other = copy.copy(self)
        other.problem, other.observer = self.problem, self.observer
        other.accuracy, other.temperature = accuracy, temperature
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("problem", "observer")}

    @cached_property
    def observer(self) -> Observer:
        stretches = [stretch for each in self.stretches_of.values() for stretch in each]
        return Observer(self.forward, stretches, len(self.names))

    @property
    def fingerprints(self) -> list[str]:
        """One for each data set, which changes if it is corrected."""
        return [
            hashlib.sha256(
                b"".join([data_set.name.encode(), *(m.values.tobytes() for m in data_set.measured)])
            ).hexdigest()[:16]
            for data_set in self.data
        ]

    def solve(self, points: Floats, gradients: bool = False) -> Solution:
        return self.observer.plan.solve(self.space.vectors(points), self.accuracy, gradients)

    def cost(self, points: Floats, view: View = "working", variation: Variation | None = None) -> Floats:
        return self.assess(points, view, variation)[0]

    def assess(
        self, points: Floats, view: View = "working", variation: Variation | None = None
    ) -> tuple[Floats, Floats]:
        """Each point's cost, and its error on each data set."""
        totals = self._totals(self.space.vectors(points), self.accuracy, view, variation) / self.temperature
        return totals[0].sum(axis=1), totals[1]

    def quadratic(
        self, points: Floats, view: View = "working", variation: Variation | None = None
    ) -> Quadratic:
        vectors, free = self.space.vectors(points), self.space.free
        cost, gradient, curvature = self._linearise(vectors, self.accuracy, view, variation, curved=True)
        stretch = self.space.stretch(vectors)
        if len(free) < len(self.names):
            gradient, curvature = gradient[:, free], curvature[:, free[:, None], free]
        with np.errstate(over="ignore", invalid="ignore"):
            curvature *= stretch[:, :, None] * (stretch / self.temperature)[:, None, :]
            gradient *= stretch / self.temperature
            failed = ~(np.abs(cost) + np.abs(gradient).sum(axis=1) + np.einsum("nii->n", curvature) < 1e150)
        cost[failed], gradient[failed], curvature[failed] = np.inf, 0, 0
        return Quadratic(cost / self.temperature, gradient, curvature)

    def negative_log_likelihood(self, vectors: Floats, accuracy: Accuracy) -> Floats:
        return self._totals(vectors, accuracy, "exact", None)[0].sum(axis=1) + self._constant

    def gradient(self, vectors: Floats, accuracy: Accuracy) -> tuple[Floats, Floats]:
        """The negative log-likelihood, and its derivatives by the natural values."""
        cost, gradient, _ = self._linearise(vectors, accuracy, "exact", None, curved=False)
        return cost + self._constant, gradient

    def evaluate(self, values: Mapping[str, float], accuracy: Accuracy = PRECISE) -> Evaluation:
        """Simulations are in the order of the data, and NaN where a solve failed."""
        vector = np.array([[values[name] for name in self.names]], float)
        solved = self.observer.plan.solve(vector, accuracy, retry=True).values
        errors = self.observer.details(solved, "exact")[0, 0]
        simulations, chi2 = [np.empty(0)], 0.0
        for measured, stretches in self.stretches_of.items():
            simulations.append(np.full(len(measured.values), np.nan))
            for stretch in stretches:
                positions = self.observer.positions[stretch]
                simulations[-1][measured.censored == stretch.censored] = solved[0, positions]
                laplace = stretch.series.noise.distribution == "laplace"
                chi2 += ((errors[positions] / 2) ** 2 if laplace else errors[positions]).sum()
        cost = self.observer.totals(solved, len(self.data), "exact")[0].sum()
        return Evaluation(-float(cost + self._constant), float(chi2), np.concatenate(simulations))

    def _totals(self, vectors: Floats, accuracy: Accuracy, view: View, variation: Variation | None) -> Floats:
        totals = np.empty((2, len(vectors), len(self.data)))
        for chunk in chunks(len(vectors), self.observer.width):
            values = self.observer.plan.solve(vectors[chunk], accuracy).values
            own = None if variation is None else variation[chunk]
            totals[:, chunk] = self.observer.totals(values, len(self.data), view, own)
        totals[~np.isfinite(totals)] = np.inf
        return totals

    def _linearise(
        self, vectors: Floats, accuracy: Accuracy, view: View, variation: Variation | None, curved: bool
    ) -> tuple[Floats, Floats, Floats]:
        count, size = vectors.shape
        cost, gradient = np.empty(count), np.empty((count, size))
        curvature = np.empty((count, size, size) if curved else 0)
        for chunk in chunks(count, self.observer.width * size):
            solution = self.observer.plan.solve(vectors[chunk], accuracy, gradients=True)
            rows, own = solution.gradients, None if variation is None else variation[chunk]
            assert rows is not None
            with np.errstate(over="ignore", invalid="ignore"):
                totals = self.observer.totals(solution.values, len(self.data), view, own)
                cost[chunk] = totals[0].sum(axis=1)
                gradient[chunk] = self.observer.linearise(solution.values, rows, view, own)
                if curved:
                    np.matmul(rows.transpose(0, 2, 1), rows, out=curvature[chunk])
        return cost, gradient, curvature

    @cached_property
    def _constant(self) -> float:
        return sum(_constant(stretch) for each in self.stretches_of.values() for stretch in each)


def chunks(count: int, numbers_each: int) -> Iterator[slice]:
    step = max(_CHUNK_LEAST, _CHUNK_NUMBERS // max(numbers_each, 1) // _CHUNK_LEAST * _CHUNK_LEAST)
    for start in range(0, count, step):
        checkpoint()
        yield slice(start, start + step)


def _stretches(measured: Measured, owner: int, space: Space) -> list[Stretch]:
    series = measured.series
    if series.noise.distribution == "exact":
        return []
    sides = ((int(side), measured.censored == side) for side in np.unique(measured.censored))
    return [
        Stretch(series, series.times[kept], measured.values[kept], side, owner, space.columns_of[owner])
        for side, kept in sides
    ]


def _constant(stretch: Stretch) -> float:
    """What the terms leave out of the negative log-likelihood."""
    noise, values = stretch.series.noise, stretch.values
    if noise.distribution == "count":
        shares = values / noise.individuals
        own = special.gammaln(values + 1) - special.xlogy(values, shares)
        return float(np.sum(own - shares * special.gammaln(noise.individuals + 1)))
    if stretch.censored:
        return 0.0
    each = 0.5 * math.log(2 * math.pi) if noise.distribution == "normal" else math.log(2)
    jacobian = 0.0 if noise.scale == "linear" else np.log(values / LOG_FACTORS[noise.scale]).sum()
    return len(values) * each + float(jacobian)
