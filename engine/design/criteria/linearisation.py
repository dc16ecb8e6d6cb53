"""One model, taken as linear around each of some members. Errors then follow from Fisher information.

The posterior precision after some experiments is the precision now plus their information matrices
(Chaloner and Verdinelli 1995, the normal approximation).
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Floats, Ints
from engine.design.criteria.aim import Aim
from engine.design.criteria.cholesky import GROUP, ROWS, in_lanes, pack, variances
from engine.design.criteria.coordinates import Coordinates, lasting_unknowns, marginalise
from engine.design.criteria.criterion import (
    INFORMATION_ON_ALL,
    INFORMATION_ON_TARGETS,
    OTHER_ROWS,
    PRED_ROW,
    Change,
    losses_of,
)
from engine.design.criteria.scales import PredictionScale
from engine.design.population.mixed_effects import MixedEffects, precision_of_members
from engine.design.tasks import share_out
from engine.fit.accuracy import is_proportional
from engine.fit.likelihood.future import FutureReadings
from engine.fit.posterior import Posterior
from engine.problem.observation import Series
from engine.workers.executor import Executor, InProcess

EXACT = 1e4  # how much an exact reading narrows its unknown
SOLVER_NOISE = 10  # floors: noise in proportion to a smaller value would promise miracles
_TASK_COORDINATES = 64  # a task has a group of members for each time that the coordinates go into this
_SOLVED_TOGETHER = 8  # results: they may share solves, but a large batch at once would fill the memory
_MOST_PREDICTION_ROWS = 40
_LEAST_PREDICTION_SHARE = 1e-5  # directions that carry less of D_pred are left out


def target_weights(posterior: Posterior, aim: Aim) -> Floats:
    unknowns = lasting_unknowns(posterior)
    if aim.targets is None:
        return posterior.space.target_weights[: len(unknowns)]
    return np.array([aim.targets.get(unknown.name, 0.0) for unknown in unknowns])


class Linearisation(Coordinates):
    """The members number a multiple of GROUP, and weigh alike."""

    def __init__(
        self,
        posterior: Posterior,
        members: Floats,
        aim: Aim,
        predictions: PredictionScale,
        version_space: Floats | None = None,
        executor: Executor | None = None,
    ) -> None:
        """Data of subjects give no curvature, so they need the `version_space` to tell the precision."""
        super().__init__(posterior, members)
        space, problem = posterior.space, posterior.problem
        self.aim, self.target_weights = aim, target_weights(posterior, aim)
        self._mixed = MixedEffects(problem, space, members, self.size) if problem.variations else None
        known = None
        if space.is_of_subjects and version_space is not None:
            known = precision_of_members(space, version_space, len(self.unknowns))

        step = GROUP * max(1, _TASK_COORDINATES // max(self.size, 1))
        tasks = [(members[first : first + step], known) for first in range(0, len(members), step)]
        precisions, covariances, rows = zip(
            *share_out(executor or InProcess(), _slopes, (posterior, predictions), tasks), strict=True
        )
        self.precision = np.concatenate(precisions)
        self.covariance = np.concatenate(covariances)  # as fitted, whatever is added by `after`
        most = max(each.shape[1] + -each.shape[1] % ROWS for each in rows)
        self.prediction_rows = np.concatenate(
            [np.pad(each, ((0, 0), (0, most - each.shape[1]), (0, 0))) for each in rows]
        )
        self._prediction_lanes = in_lanes(self.prediction_rows.reshape(len(members), -1))
        self._targets_told = None  # what would be added if the targets were told exactly
        if aim.reward == "information" and np.count_nonzero(self.target_weights) < self.size:
            told = np.pad(self.target_weights > 0, (0, len(self._shared))) * EXACT**4
            self._targets_told = pack(self.precision * np.diag(told))
        self.fitted = self._raw_errors(pack(self.precision), np.empty(0), [()])[0]

    def after(self, results: Sequence[Sequence[Series]]) -> Linearisation:
        """With the information of these results, each a list of curves, in `precision`."""
        other = copy.copy(self)
        vars(other).pop("errors_now", None)
        for first in range(0, len(results), _SOLVED_TOGETHER):
            some = results[first : first + _SOLVED_TOGETHER]
            rows = self.rows(list({series: None for curves in some for series in curves}))
            other.precision = other.precision + sum(self.information([rows[s] for s in c], c) for c in some)
        return other

    def rows(self, curves: Sequence[Series]) -> dict[Series, Floats]:
        """[member, row, coordinate] for each series: rows whose Gram matrix is its information.

        A series has a row for each time, in order, and as many again if its noise level is not known.
        """
        found = {s: self._revealing(s) for s in curves if s.noise.distribution == "exact"}
        if not (read := [series for series in curves if series not in found]):
            return found
        future = FutureReadings(self.posterior, read)
        solution = future.plan.solve(self.vectors, self.posterior.accuracy, gradients=True)
        assert solution.gradients is not None
        return found | self.whitened(future, solution.values, solution.gradients)

    def whitened(
        self, future: FutureReadings, values: Floats, gradients: Floats, members: Ints | slice = slice(None)
    ) -> dict[Series, Floats]:
        """The same rows from a solution for these of the members. Its gradients may be overwritten."""
        with np.errstate(all="ignore"):
            found = future.information_rows(values, self.in_coordinates(gradients, members))
        for series, rows in found.items():
            usable(rows)
            if is_proportional(series):
                lost = (
                    np.abs(values[:, future.positions(series)]) < SOLVER_NOISE * self.posterior.accuracy.floor
                )
                rows[np.tile(lost, rows.shape[1] // lost.shape[1])] = 0
        return found

    def _revealing(self, series: Series) -> Floats:
        rows = np.zeros((len(self.members), 1, self.size + self.fresh))
        for column, unknown in enumerate(self.unknowns):
            if unknown.name == series.formula.name:
                rows[:, 0, column] = EXACT / np.sqrt(np.abs(self.covariance[:, column, column]))
        return rows

    def information(self, rows: Sequence[Floats], curves: Sequence[Series], replicates: int = 1) -> Floats:
        """[member, coordinate, coordinate] of one result, with its per-result unknowns integrated out.

        `rows` are those of `curves`, and each stands for `replicates` readings.
        """
        if self._mixed:
            matrices = self._mixed.matrices(rows, curves, replicates)
        else:
            stacked = rows[0] if len(rows) == 1 else np.concatenate(rows, axis=1)
            matrices = stacked.transpose(0, 2, 1) @ stacked
        matrices[:, self.size :, self.size :] += self.fresh_precision
        if self._mixed:
            matrices += self._mixed.of_results_spreads(matrices)
        return marginalise(matrices, self.size)

    def errors(self, base: Floats, table: Floats, changes: Sequence[Change]) -> Floats:
        """As `Criterion.errors`, for a packed precision with some packed matrices added or taken away."""
        found = self._raw_errors(base, table, changes)
        found[:, INFORMATION_ON_ALL:] -= self.fitted[INFORMATION_ON_ALL:]
        return found

    def _raw_errors(self, base: Floats, table: Floats, changes: Sequence[Change]) -> Floats:
        if not self.size:  # a rival with nothing to learn
            return np.zeros((len(changes), OTHER_ROWS, len(self.members)))

        def factorised(precision: Floats) -> Floats:
            found = variances(precision, table, self._prediction_lanes, self.size, changes)
            return found.transpose(0, 2, 1, 3).reshape(len(changes), self.size + 2, len(base) * GROUP)

        found, lasting = factorised(base), len(self.unknowns)
        errors = np.zeros((len(changes), lasting + OTHER_ROWS, len(self.members)))
        errors[:, :lasting], errors[:, PRED_ROW] = found[:, :lasting], found[:, self.size]
        errors[:, INFORMATION_ON_ALL] = errors[:, INFORMATION_ON_TARGETS] = found[:, -1]
        if self._targets_told is not None:
            # The chain rule: less what would still be learnt if the targets were known (Ds-optimality).
            told = in_lanes(np.empty((len(self.members), base.shape[1])))
            errors[:, INFORMATION_ON_TARGETS] -= factorised(np.add(base, self._targets_told, out=told))[:, -1]
        return errors

    @cached_property
    def errors_now(self) -> Floats:
        return self.errors(pack(self.precision), np.empty(0), [()])

    def rewards(self, information: Floats) -> Floats:
        """For each of the matrices [design, member, coordinate, coordinate]: the members' mean reward."""
        table = pack(information.reshape(-1, self.size, self.size))
        errors = self.errors(pack(self.precision), table, [(k,) for k in range(len(information))])
        after, now = (losses_of(each, self.target_weights) for each in (errors, self.errors_now))
        return self.aim.value(after, now).mean(axis=1)


@dataclass(frozen=True, eq=False)
class Lineariser:
    """All that it takes to linearise one rival around any of its members, on any worker."""

    posterior: Posterior
    aim: Aim
    predictions: PredictionScale
    version_space: Floats | None
    given: Sequence[Sequence[Series]]  # the curves of results that are to come in any case

    def around(self, members: Floats, executor: Executor | None = None) -> Linearisation:
        fitted = Linearisation(
            self.posterior, members, self.aim, self.predictions, self.version_space, executor
        )
        return fitted.after(self.given)


def _slopes(
    posterior: Posterior, predictions: PredictionScale, task: tuple[Floats, Floats | None]
) -> tuple[Floats, Floats, Floats]:
    """For some members the precision, unless it is given; its inverse; and the predictions' gradients."""
    members, known = task
    own = Coordinates(posterior, members)
    precision = own.fitted_precision() if known is None else np.tile(known, (len(members), 1, 1))
    covariance = np.asarray(np.linalg.inv(precision), float)
    with np.errstate(all="ignore"):
        rows = own.in_coordinates(predictions.gradients(posterior, members))[..., : own.size]
    return precision, covariance, _compressed(usable(rows), covariance)


def _compressed(rows: Floats, covariance: Floats) -> Floats:
    """Few rows with nearly the same Gram matrix."""
    if rows.shape[1] > rows.shape[2]:
        rows = np.asarray(np.linalg.qr(rows, mode="r"))
    if rows.shape[1] <= ROWS:
        return rows
    errors, directions = np.linalg.eigh(rows @ covariance @ rows.transpose(0, 2, 1))
    needed = int(np.median((errors > _LEAST_PREDICTION_SHARE * errors[:, -1:]).sum(axis=1)))
    kept = min(max(ROWS, needed + -needed % ROWS), _MOST_PREDICTION_ROWS)
    return directions[..., -kept:].transpose(0, 2, 1) @ rows


def usable(rows: Floats) -> Floats:
    """Clears the rows of failed solves, which tell nothing, and of those that have all but overflowed."""
    rows[~(np.einsum("nrc,nrc->nr", rows, rows) < 1e100)] = 0
    return rows
