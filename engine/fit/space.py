"""The unknowns as the search sees them: per-result ones copied, revealed ones fixed, most in log10."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from engine.arrays import Floats, Ints
from engine.fit.forward import Forward
from engine.fit.prior import LN10, Prior, to_search
from engine.problem.observation import DataSet
from engine.problem.problem import Problem
from engine.problem.scores import error_scale
from engine.problem.subjects import measured_subjects


class Space:
    """A *vector* has a natural value for each of `unknowns`. A *point* has the `free` ones, as searched."""

    def __init__(self, problem: Problem, data: Sequence[DataSet], forward: Forward) -> None:
        self.of_problem = problem.unknowns
        self.unknowns = [unknown for unknown in problem.unknowns if not unknown.per_result]
        lasting = {unknown.name: column for column, unknown in enumerate(self.unknowns)}
        # An unknown that a data set does not depend on may read any column.
        self.lasting_columns = np.array([lasting.get(u.name, 0) for u in problem.unknowns], np.int64)
        # Subjects' deviations have no copies here: see `hierarchy`.
        self._by_subject = {v.deviation_name for v in problem.variations if v.level == "subject"}
        self.is_of_subjects = bool(self._by_subject and measured_subjects(data))
        self.columns_of = [self._add_copies(data_set, forward) for data_set in data]
        self.names = [unknown.name for unknown in self.unknowns]

        self.revealed = _revealed(data) | {u.name: u.lower for u in self.unknowns if u.lower == u.upper}
        self.free = np.array([k for k, name in enumerate(self.names) if name not in self.revealed], np.int64)
        self.free_unknowns = [self.unknowns[column] for column in self.free]
        self._fixed = np.array([self.revealed.get(name, np.nan) for name in self.names])
        self._log = np.array([unknown.log for unknown in self.free_unknowns], bool)
        self._bounds = np.array([(u.lower, u.upper) for u in self.free_unknowns]).reshape(-1, 2).T
        self._population = problem.population
        # By the coordinate of each result's deviation, that of its spread, where that is unknown.
        places = {unknown.name: place for place, unknown in enumerate(self.free_unknowns)}
        spreads = {v.name: places[v.spread_name] for v in problem.variations if v.spread_name in places}
        self.spread_of = {
            place: spreads[unknown.deviation_of]
            for place, unknown in enumerate(self.free_unknowns)
            if unknown.per_result and unknown.deviation_of in spreads
        }
        self.target_weights = np.array(
            [
                error_scale(u) ** -2 / len(problem.targets) if u.name in problem.targets else 0
                for u in self.free_unknowns
            ]
        )

    def _add_copies(self, data_set: DataSet, forward: Forward) -> Ints:
        columns = self.lasting_columns.copy()
        for index, unknown in enumerate(self.of_problem):
            is_copied = unknown.per_result and unknown.name not in self._by_subject
            if is_copied and forward.depends_on(unknown.name, (m.series for m in data_set.measured)):
                columns[index] = len(self.unknowns)
                self.unknowns.append(replace(unknown, name=f"{unknown.name}[{data_set.name}]"))
        return columns

    @cached_property
    def prior(self) -> Prior:
        revealed = {u: self.revealed[u.name] for u in self.unknowns if u.name in self.revealed}
        return Prior(self.free_unknowns, self._population, revealed)

    @cached_property
    def fresh_prior(self) -> Prior:
        """That of the per-result unknowns of a result still to come."""
        return Prior([unknown for unknown in self.of_problem if unknown.per_result])

    def vectors(self, points: Floats) -> Floats:
        vectors = np.tile(self._fixed, (len(points), 1))
        with np.errstate(over="ignore"):
            vectors[:, self.free] = np.clip(np.where(self._log, np.exp(LN10 * points), points), *self._bounds)
        return vectors

    def points(self, vectors: Floats) -> Floats:
        return to_search(self.free_unknowns, vectors[:, self.free])

    def stretch(self, vectors: Floats) -> Floats:
        """The derivative of each free unknown by its coordinate."""
        return np.where(self._log, LN10 * vectors[:, self.free], 1.0)

    def adopt(self, values: Mapping[str, Floats | float], fallback: Floats) -> Floats:
        """The fallback points, with the natural values given by name wherever the bounds allow them."""
        points = fallback.copy()
        for column, unknown in enumerate(self.free_unknowns):
            given = np.asarray(values.get(unknown.name, np.nan), float)
            searched = to_search([unknown], given)
            usable = (given >= unknown.lower) & (given <= unknown.upper) & np.isfinite(searched)
            points[:, column] = np.where(usable, searched, points[:, column])
        return self.prior.clip(points)

    def for_new_result(self, vectors: Floats) -> Floats:
        """A value for each of the problem's own unknowns: the per-result ones at their prior's centre."""
        values = vectors[:, self.lasting_columns]
        fresh = [(k, unknown) for k, unknown in enumerate(self.of_problem) if unknown.per_result]
        for (column, unknown), centre in zip(fresh, self.fresh_prior.centre, strict=True):
            values[:, column] = 10**centre if unknown.log else centre
        return np.ascontiguousarray(values)

    def for_new_subjects(self, vectors: Floats) -> Floats:
        """The same, but each vector has a subject of its own. They cover the population evenly."""
        values, rng = self.for_new_result(vectors), np.random.default_rng(0)
        for column, unknown in enumerate(self.of_problem):
            if unknown.name in self._by_subject:
                values[:, column] = even_deviations(len(values), rng)
        return values

    def for_new_experiments(self, vectors: Floats) -> Floats:
        """As `for_new_subjects`, and each has its own draw of whatever differs from result to result."""
        values, rng = self.for_new_subjects(vectors), np.random.default_rng(1)
        fresh = [(k, unknown) for k, unknown in enumerate(self.of_problem) if unknown.per_result]
        for (column, unknown), drawn in zip(fresh, self.fresh_prior.sample(rng, len(values)).T, strict=True):
            if unknown.name not in self._by_subject:
                values[:, column] = 10**drawn if unknown.log else drawn
        return values


def even_deviations(count: int, rng: np.random.Generator) -> Floats:
    """Standard normal, one from each of `count` equally likely strata."""
    return special.ndtri((rng.permutation(count) + 0.5) / count)


def _revealed(data: Sequence[DataSet]) -> dict[str, float]:
    readings: dict[str, list[float]] = defaultdict(list)
    for data_set in data:
        for measured in data_set.measured:
            if measured.series.noise.distribution == "exact":
                readings[measured.series.formula.name] += measured.values.tolist()
    return {name: float(np.median(values)) for name, values in readings.items() if values}
