"""One model, taken as linear around each of some members. Errors then follow from Fisher information.

The posterior precision after some experiments is the precision now plus their information matrices
(Chaloner and Verdinelli 1995, the normal approximation).
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from engine.arrays import Floats, Ints
from engine.design.criteria.aim import Aim
from engine.design.criteria.cholesky import GROUP, ROWS, in_lanes, pack, variances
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
from engine.fit.accuracy import is_proportional
from engine.fit.likelihood.future import FutureReadings
from engine.fit.optimise.local import definite
from engine.fit.posterior import Posterior
from engine.fit.prior import LN10, SHARED
from engine.problem.observation import Series
from engine.problem.problem import Unknown

EXACT = 1e4  # how much an exact reading narrows its unknown
SOLVER_NOISE = 10  # floors: noise in proportion to a smaller value would promise miracles
_MOST_PREDICTION_ROWS = 40
_LEAST_PREDICTION_SHARE = 1e-5  # directions that carry less of D_pred are left out


def lasting_unknowns(posterior: Posterior) -> list[Unknown]:
    """Those that outlast a result, and are not yet known exactly."""
    return [unknown for unknown in posterior.space.free_unknowns if not unknown.per_result]


def target_weights(posterior: Posterior, aim: Aim) -> Floats:
    unknowns = lasting_unknowns(posterior)
    if aim.targets is None:
        return posterior.space.target_weights[: len(unknowns)]
    return np.array([aim.targets.get(unknown.name, 0.0) for unknown in unknowns])


class Linearisation:
    """The members number a multiple of GROUP, and weigh alike.

    Coordinates are the lasting unknowns, and the parts that copies of per-result unknowns share: `size` in
    all. Rows of readings have `fresh` more, for the next result's own copies.
    """

    def __init__(
        self,
        posterior: Posterior,
        members: Floats,
        aim: Aim,
        predictions: PredictionScale,
        version_space: Floats | None = None,
    ) -> None:
        """Data of subjects give no curvature, so they need the `version_space` to tell the precision."""
        space = posterior.space
        self.posterior, self.members, self.aim = posterior, members, aim
        self.unknowns, self.target_weights = lasting_unknowns(posterior), target_weights(posterior, aim)
        self._shared = [column for (column,) in space.fresh_prior.families.values()]
        self.size = len(self.unknowns) + len(self._shared)
        self.fresh, self.fresh_precision = len(space.fresh_prior.sd), space.fresh_prior.pull.copy()
        self.fresh_precision[self._shared, self._shared] /= 1 - SHARED

        aimed = [*self.unknowns, *(unknown for unknown in space.of_problem if unknown.per_result)]
        self._columns = np.array([space.of_problem.index(unknown) for unknown in aimed], np.int64)
        self.vectors = space.for_new_result(members)
        self._stretch = np.where([u.log for u in aimed], LN10 * self.vectors[:, self._columns], 1.0)
        problem = posterior.problem
        self._mixed = MixedEffects(problem, space, members, self.size) if problem.variations else None
        if space.is_of_subjects and version_space is not None:
            precision = precision_of_members(space, version_space, len(self.unknowns))
            self.precision = np.tile(precision, (len(members), 1, 1))
        else:
            self.precision = self._fitted_precision()
        self.covariance = np.linalg.inv(self.precision)  # as fitted, whatever is added by `after`

        with np.errstate(all="ignore"):
            rows = self.in_coordinates(predictions.gradients(posterior, members))[..., : self.size]
        self.prediction_rows = self._compressed(usable(rows))
        padded = np.pad(self.prediction_rows, ((0, 0), (0, -self.prediction_rows.shape[1] % ROWS), (0, 0)))
        self._prediction_lanes = in_lanes(padded.reshape(len(members), -1))
        # What would be added if the targets were told exactly.
        told = np.pad(self.target_weights > 0, (0, len(self._shared))) * EXACT**4
        self._targets_told = pack(self.precision * np.diag(told))
        self.fitted = self._raw_errors(pack(self.precision), np.empty(0), [()])[0]

    def _fitted_precision(self) -> Floats:
        space, lasting = self.posterior.space, len(self.unknowns)
        # Ordered as the lasting unknowns, the shared parts, and then the copies of per-result unknowns.
        places = np.r_[:lasting, self.size : self.size + len(space.free) - lasting].astype(int)
        total = self.size + len(space.free) - lasting
        precision = np.zeros((len(self.members), total, total))
        curvature = self.posterior.quadratic(space.points(self.members)).curvature
        precision[:, places[:, None], places] = curvature + space.prior.pull
        for place, (name, (fresh,)) in enumerate(space.fresh_prior.families.items(), lasting):
            # What is known of a family's shared part, given its copies so far.
            family = places[space.prior.families.get(name, [])]
            information = 1 / SHARED + len(family) / (1 - SHARED)
            row = np.zeros(total)
            row[place], row[family] = 1, -1 / (1 - SHARED) / information
            precision += np.outer(row, row) * information / space.fresh_prior.sd[fresh] ** 2
        return definite(marginalise(precision, self.size))

    def after(self, results: Sequence[Sequence[Series]]) -> Linearisation:
        """With the information of these results, each a list of curves, in `precision`."""
        other = copy.copy(self)
        vars(other).pop("errors_now", None)
        for curves in results:
            rows = self.rows(curves)
            other.precision = other.precision + self.information(list(rows.values()), list(rows))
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

    def in_coordinates(self, gradients: Floats, members: Ints | slice = slice(None)) -> Floats:
        """From gradients by the problem's own unknowns, which may be overwritten, at these of the members."""
        if not np.array_equal(self._columns, np.arange(gradients.shape[2])):
            gradients = gradients.take(self._columns, axis=2)
        gradients *= self._stretch[members, None]
        if not self._shared:
            return gradients
        lasting, fresh = np.split(gradients, [len(self.unknowns)], axis=2)
        return np.concatenate([lasting, fresh[..., self._shared], fresh], axis=2)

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
        if self.aim.reward == "information" and np.count_nonzero(self.target_weights) < self.size:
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

    def _compressed(self, rows: Floats) -> Floats:
        """Few rows with nearly the same Gram matrix."""
        if rows.shape[1] > self.size:
            rows = np.asarray(np.linalg.qr(rows, mode="r"))
        if rows.shape[1] <= ROWS:
            return rows
        errors, directions = np.linalg.eigh(rows @ self.covariance @ rows.transpose(0, 2, 1))
        needed = int(np.median((errors > _LEAST_PREDICTION_SHARE * errors[:, -1:]).sum(axis=1)))
        kept = min(max(ROWS, needed + -needed % ROWS), _MOST_PREDICTION_ROWS)
        return directions[..., -kept:].transpose(0, 2, 1) @ rows


def marginalise(precision: Floats, kept: int) -> Floats:
    """The precision of the first coordinates, when the rest are not known (a Schur complement)."""
    if precision.shape[1] == kept:
        return precision
    cross, rest = precision[:, :kept, kept:], precision[:, kept:, kept:]
    return precision[:, :kept, :kept] - cross @ np.linalg.solve(definite(rest), cross.transpose(0, 2, 1))


def usable(rows: Floats) -> Floats:
    """Clears the rows of failed solves, which tell nothing, and of those that have all but overflowed."""
    rows[~(np.einsum("nrc,nrc->nr", rows, rows) < 1e100)] = 0
    return rows
