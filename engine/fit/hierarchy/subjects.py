"""The likelihood of each subject's readings, given its own values."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.fit.hierarchy.centring import Centring
from engine.fit.likelihood.allowances import Allowances, constant_of, prices, stretches_of
from engine.fit.likelihood.groups import Stretch
from engine.fit.likelihood.observer import Observer
from engine.fit.posterior import Posterior
from engine.problem.observation import DataSet
from engine.problem.problem import Problem, Unknown
from engine.problem.subjects import measured_subjects
from engine.solve.runs import Accuracy, Solution

_pooled_problems: weakref.WeakKeyDictionary[Problem, Problem] = weakref.WeakKeyDictionary()


def pooled_problem(problem: Problem) -> Problem:
    """As if all subjects were alike. Whatever differs between them is an unknown, if only a fixed one."""
    if not problem.has_subjects:
        return problem
    if problem not in _pooled_problems:
        own = {variation.name: variation for variation in problem.variations if variation.level == "subject"}
        known = [Unknown(v.name, v.typical, v.typical, v.log) for v in own.values() if v.typical is not None]
        as_varied = {name: formula for name, formula in problem.model.as_varied.items() if name not in own}
        _pooled_problems[problem] = replace(
            problem,
            model=replace(problem.model, as_varied=as_varied),
            unknowns=(*(unknown for unknown in problem.unknowns if unknown.deviation_of not in own), *known),
            variations=tuple(variation for variation in problem.variations if variation.name not in own),
        )
    return _pooled_problems[problem]


class Subjects:
    """Points are those of `space`. Its `shared` columns are neither typical values nor spreads."""

    def __init__(self, problem: Problem, data: Sequence[DataSet], accuracy: Accuracy) -> None:
        self.variations = [variation for variation in problem.variations if variation.level == "subject"]
        pooled = Posterior(pooled_problem(problem), data, as_stated=True)
        self.data, self.space, self.forward, self.accuracy = (
            pooled.data,
            pooled.space,
            pooled.forward,
            accuracy,
        )
        self.centring = Centring(self.space)
        self.allowances: Allowances = {}
        self._widening = 1.0
        named = measured_subjects(data)
        self.names = list(dict.fromkeys(named.values()))
        numbers = {name: number for number, name in enumerate(self.names)}
        self._owners = {series: numbers[name] for series, name in named.items()}

        names = self.space.names
        self.log = np.array([variation.log for variation in self.variations])
        self.typical_columns = np.array([names.index(variation.name) for variation in self.variations])
        self.spread_columns = np.array(
            [names.index(v.spread_name) for v in self.variations if v.spread is None], int
        )
        self.open_spreads = np.array([variation.spread is None for variation in self.variations])
        self._known_spreads = np.array([variation.spread or np.nan for variation in self.variations])
        self.shared = np.flatnonzero(~np.isin(self.space.free, [*self.typical_columns, *self.spread_columns]))

    def changed(
        self,
        accuracy: Accuracy | None = None,
        allowances: Allowances | None = None,
        widening: float | None = None,
    ) -> Subjects:
        """`widening` is a factor on the spreads."""
        other = copy.copy(self)
        other._widening = widening or self._widening
        other.accuracy = accuracy or self.accuracy
        if allowances is not None:
            other.allowances = allowances
            for name in ("stretches", "observer"):
                vars(other).pop(name, None)
        return other

    def __copy__(self) -> Subjects:
        other = object.__new__(Subjects)
        vars(other).update(vars(self))
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("observer", "stretches")}

    @cached_property
    def stretches(self) -> dict[Stretch, DataSet]:
        """Their owners are subjects, whose own values follow the columns of the pooled vector."""
        places = [self.forward.unknowns.index(variation.name) for variation in self.variations]
        found = {}
        for data_set, columns in zip(self.data, self.space.columns_of, strict=True):
            for stretch in stretches_of(data_set, 0, columns, self.allowances):
                owner, own = self._owners[stretch.series], columns.copy()
                own[places] = len(self.space.names) + owner + len(self.names) * np.arange(len(places))
                found[replace(stretch, owner=owner, columns=own)] = data_set
        return found

    @property
    def width(self) -> int:
        return len(self.space.names) + len(self.names) * len(self.variations)

    @cached_property
    def observer(self) -> Observer:
        return Observer(self.forward, list(self.stretches), self.width)

    @property
    def constant(self) -> float:
        """What the costs leave out of the negative log-likelihood."""
        return float(sum(map(constant_of, self.stretches)) + prices(self.data, self.allowances).sum())

    def distribution(self, points: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of subjects' own values, as [variation, chain, 1]."""
        vectors, spreads = self.space.vectors(points), np.tile(self._known_spreads, (len(points), 1))
        spreads[:, self.open_spreads] = vectors[:, self.spread_columns]
        typical = self.unbounded(vectors[:, self.typical_columns].T[..., None])
        return typical, np.maximum(self._widening * spreads, 1e-12).T[..., None]

    def natural(self, own: Floats) -> Floats:
        values = own.copy()
        with np.errstate(over="ignore"):
            values[self.log] = np.exp(own[self.log])
        return values

    def unbounded(self, values: Floats) -> Floats:
        """The reverse of `natural`."""
        own = np.array(values, float)
        with np.errstate(divide="ignore"):
            own[self.log] = np.log(own[self.log])
        return own

    def vectors(self, points: Floats, own: Floats) -> Floats:
        return np.hstack([self.space.vectors(points), *self.natural(own)])

    def solve(self, points: Floats, own: Floats) -> Solution:
        return self.observer.plan.solve(self.vectors(points, own), self.accuracy)

    def costs(self, points: Floats, own: Floats) -> Floats:
        """[chain, subject]. A failed solve costs only its subject, and that is infinite."""
        return self.costs_of(self.solve(points, own).values)

    def costs_of(self, values: Floats) -> Floats:
        costs = self.observer.totals(values, len(self.names), "working")[0]
        return np.where(np.isfinite(costs), costs, np.inf)


def population_costs(own: Floats, typical: Floats, spreads: Floats) -> Floats:
    """[chain, subject]: the negative log-density of the own values, less ln(2π) / 2 for each."""
    return (0.5 * ((own - typical) / spreads) ** 2 + np.log(spreads)).sum(axis=0)
