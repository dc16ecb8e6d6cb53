"""Members of the version space that stand in for the truth, and what readings would tell about each.

Around an oracle the model is taken as linear, so errors follow from Fisher information. That alone cannot
see a reading which tells two distant modes apart. So each rival mode adds one coordinate, which runs from the
oracle's own mode (0) to the rival (1), and moves the parameters and every reading by the peaks' difference.
"""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats
from engine.design.cholesky import ROWS, in_lanes
from engine.design.criterion import Aim
from engine.fit.accuracy import accuracy_for_curves, is_proportional
from engine.fit.belief import Belief
from engine.fit.local import definite
from engine.fit.modes import apportion
from engine.fit.observer import Observer, Stretch
from engine.fit.posterior import Posterior
from engine.fit.predictions import predicted_curves, solve_predictions
from engine.fit.prior import LN10, SHARED
from engine.problem.observation import Series
from engine.problem.problem import Problem
from engine.problem.scores import prediction_variance, summarise_curve
from engine.solve.runs import Solution

_MOST_MODES = 4
_LEAST_MODE_WEIGHT = 0.02
_EXACT = 1e4  # how much an exact reading narrows its unknown
_DECISIVE = 12.0
_MOST_AIMS = 40
_LEAST_AIM = 1e-5  # directions that carry less of the prediction error are left out


class Oracles:
    """Coordinates are the lasting free unknowns, the rival modes, and the parts that copies of per-result
    unknowns share: `size` in all. Rows of readings have `fresh` more, for the next result's own copies."""

    def __init__(self, posterior: Posterior, belief: Belief, count: int) -> None:
        accuracy = accuracy_for_curves(
            posterior, belief.members[:3], _typical_curves(posterior.problem), belief.accuracy
        )
        self.posterior = posterior.tuned(accuracy, belief.temperature)
        space = posterior.space
        self.unknowns = [unknown for unknown in space.free_unknowns if not unknown.per_result]
        present = [m for m in np.unique(belief.member_modes) if belief.weights[m] >= _LEAST_MODE_WEIGHT]
        modes = np.array(present[: min(_MOST_MODES, count)] or [belief.member_modes.min()])
        shares = belief.weights[modes] / belief.weights[modes].sum()
        counts = apportion(shares, count, least=1)
        chosen = [
            np.resize(np.flatnonzero(belief.member_modes == m), n) for m, n in zip(modes, counts, strict=True)
        ]
        self.members, self.peaks = belief.members[np.concatenate(chosen)], belief.peaks[modes]
        self.weights = np.repeat(shares / counts, counts)

        self._own = np.repeat(np.arange(len(modes)), counts)
        self._rivals = (self._own[:, None] + np.arange(1, len(modes))) % len(modes)
        peaks = space.points(self.peaks)[:, : len(self.unknowns)]
        self._jumps = (peaks[self._rivals] - peaks[self._own, None]).transpose(0, 2, 1)
        self._shared = [column for (column,) in space.fresh_prior.families.values()]
        self.size = len(self.unknowns) + len(modes) - 1 + len(self._shared)
        self.fresh, self.fresh_pull = len(space.fresh_prior.sd), space.fresh_prior.pull.copy()
        self.fresh_pull[self._shared, self._shared] /= 1 - SHARED

        aimed = [*self.unknowns, *(unknown for unknown in space.of_problem if unknown.per_result)]
        self._columns = np.array([space.of_problem.index(unknown) for unknown in aimed], np.int64)
        self._vectors = space.for_new_result(self.members)
        self._stretch = np.where([u.log for u in aimed], LN10 * self._vectors[:, self._columns], 1.0)
        self.target_weights = np.pad(
            space.target_weights[: len(self.unknowns)], (0, self.size - len(self.unknowns))
        )
        self.precision = self._precision(shares[self._rivals] / 2)
        self.covariance = np.linalg.inv(self.precision)

    def _precision(self, rival_variances: Floats) -> Floats:
        space, lasting, rivals = self.posterior.space, len(self.unknowns), self._jumps.shape[2]
        # From our coordinates, followed by the copies of per-result unknowns, to the posterior's own.
        copies = len(space.free) - lasting
        within = np.zeros((len(self.members), lasting + copies, self.size + copies))
        within[:, :lasting, :lasting], within[:, lasting:, self.size :] = np.eye(lasting), np.eye(copies)
        within[:, :lasting, lasting : lasting + rivals] = -self._jumps
        known = self.posterior.quadratic(space.points(self.members)).curvature + space.prior.pull
        precision = within.transpose(0, 2, 1) @ known @ within
        np.einsum("nii->ni", precision)[:, lasting : lasting + rivals] += 1 / rival_variances
        for place, (name, (fresh,)) in enumerate(space.fresh_prior.families.items(), lasting + rivals):
            # What is known of a family's shared part, given its copies so far.
            family = np.array(space.prior.families.get(name, []), int) + self.size - lasting
            information = 1 / SHARED + len(family) / (1 - SHARED)
            row = np.zeros(precision.shape[1])
            row[place], row[family] = 1, -1 / (1 - SHARED) / information
            precision += np.outer(row, row) * information / space.fresh_prior.sd[fresh] ** 2
        return definite(marginalise(precision, self.size))

    def rows(self, curves: Sequence[Series]) -> dict[Series, Floats]:
        """[oracle, row, coordinate] for each series: rows whose Gram matrix is its information.

        A series has a row for each time, in order, and as many again if its noise level is not known.
        """
        found = {s: self._revealing(s) for s in curves if s.noise.distribution == "exact"}
        stretches = [_unread(series) for series in curves if series not in found]
        if not stretches:
            return found
        posterior, space = self.posterior, self.posterior.space
        observer = Observer(posterior.forward, stretches, len(space.of_problem))
        solution = observer.plan.solve(self._vectors, posterior.accuracy, gradients=True)
        at_peaks = observer.plan.solve(space.for_new_result(self.peaks), posterior.accuracy).values
        with np.errstate(all="ignore"):
            rows = self._in_coordinates(solution, at_peaks, posterior.temperature**-0.5)
            observer.linearise(solution.values, rows, "expected")
            _usable(rows)
        for stretch in stretches:
            parts = [rows[:, positions] for positions in observer.information_rows[stretch]]
            if is_proportional(stretch.series):
                # Noise in proportion to a value that is itself the solver's noise would promise miracles.
                lost = np.abs(solution.values[:, observer.positions[stretch]]) < 10 * posterior.accuracy.atol
                for part in parts:
                    part[lost] = 0
            found[stretch.series] = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        return found

    def _in_coordinates(self, solution: Solution, at_peaks: Floats, factor: float = 1.0) -> Floats:
        assert solution.gradients is not None
        rows, lasting = solution.gradients, len(self.unknowns)
        if not np.array_equal(self._columns, np.arange(rows.shape[2])):
            rows = rows.take(self._columns, axis=2)
        rows *= factor * self._stretch[:, None]
        if self.size == lasting:
            return rows
        differences = np.nan_to_num(at_peaks[self._rivals] - at_peaks[self._own, None], posinf=0, neginf=0)
        rivals = factor * differences.transpose(0, 2, 1) - rows[..., :lasting] @ self._jumps
        fresh = rows[..., lasting:]
        return np.concatenate([rows[..., :lasting], rivals, fresh[..., self._shared], fresh], axis=2)

    def _revealing(self, series: Series) -> Floats:
        rows = np.zeros((len(self.members), 1, self.size + self.fresh))
        for column, unknown in enumerate(self.unknowns):
            if unknown.name == series.formula.name:
                rows[:, 0, column] = _EXACT / np.sqrt(np.abs(self.covariance[:, column, column]))
        return rows

    def information(self, rows: Sequence[Floats]) -> Floats:
        """Of one result, allowing for not knowing its per-result unknowns."""
        stacked = rows[0] if len(rows) == 1 else np.concatenate(rows, axis=1)
        matrices = stacked.transpose(0, 2, 1) @ stacked
        matrices[:, self.size :, self.size :] += self.fresh_pull
        matrices = marginalise(matrices, self.size)
        if count := self._jumps.shape[2]:
            # A difference of d noise widths leaves a choice of two about exp(-d²/8) of its variance, which
            # is far less than it leaves a Gaussian coordinate.
            own = np.arange(len(self.unknowns), len(self.unknowns) + count)
            after = np.linalg.solve(definite(self.precision + matrices), np.eye(self.size)[:, own])
            squares = 1 / after[:, own, np.arange(count)] - 1 / self.covariance[:, own, own]
            matrices[:, own, own] += np.maximum(4 * np.expm1(np.clip(squares / 8, 0, _DECISIVE)) - squares, 0)
        return matrices

    def aim(self, reward: str) -> Aim:
        weights, rows = self.target_weights, self._compressed(self.prediction_rows())
        padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % ROWS), (0, 0)))
        # While the doubt between modes makes most of D_param, settling it comes before refining predictions.
        errors, lasting = np.einsum("nii->ni", self.covariance), len(self.unknowns)
        between = (weights[:lasting] @ self._jumps**2) * errors[:, lasting : lasting + self._jumps.shape[2]]
        emphasis = 1 - 0.75 * self.weights @ (between.sum(axis=1) / (errors @ weights + 1e-300))
        return Aim(self.weights, weights, in_lanes(padded.reshape(len(rows), -1)), reward, float(emphasis))

    @np.errstate(all="ignore")
    def prediction_rows(self) -> Floats:
        posterior = self.posterior
        solution = solve_predictions(posterior, self.members, posterior.accuracy, gradients=True)
        slopes = self._in_coordinates(
            solution, solve_predictions(posterior, self.peaks, posterior.accuracy).values
        )
        levels = dict(
            zip((u.name for u in posterior.space.of_problem), self._vectors.T[..., None], strict=True)
        )
        rows = [np.empty((len(self.members), 0, self.size))]
        for prediction, series, own in predicted_curves(posterior.problem):
            curves, curve_slopes = solution.values[:, own], slopes[:, own, : self.size]
            for kind in prediction.summaries or [None]:
                values, gradients = _summary(kind, series.times, curves, curve_slopes)
                rows.append(gradients / np.sqrt(prediction_variance(series.noise, values, levels))[..., None])
        return _usable(np.concatenate(rows, axis=1))

    def _compressed(self, rows: Floats) -> Floats:
        """Few rows with nearly the same Gram matrix."""
        rows = rows / np.sqrt(max(rows.shape[1], 1))
        if rows.shape[1] > self.size:
            rows = np.asarray(np.linalg.qr(rows, mode="r"))
        if rows.shape[1] <= ROWS:
            return rows
        errors, directions = np.linalg.eigh(rows @ self.covariance @ rows.transpose(0, 2, 1))
        needed = int(np.median((errors > _LEAST_AIM * errors[:, -1:]).sum(axis=1)))
        kept = min(max(ROWS, needed + -needed % ROWS), _MOST_AIMS)
        return directions[..., -kept:].transpose(0, 2, 1) @ rows


def marginalise(precision: Floats, kept: int) -> Floats:
    """The precision of the first coordinates, when the rest are not known."""
    if precision.shape[1] == kept:
        return precision
    cross, rest = precision[:, :kept, kept:], precision[:, kept:, kept:]
    return precision[:, :kept, :kept] - cross @ np.linalg.solve(definite(rest), cross.transpose(0, 2, 1))


def _usable(rows: Floats) -> Floats:
    """Clears the rows of failed solves, which tell nothing, and of those that have all but overflowed."""
    rows[~(np.einsum("nrc,nrc->nr", rows, rows) < 1e100)] = 0
    return rows


def _typical_curves(problem: Problem) -> list[Series]:
    """The predicted ones, and those of a few experiments from all over the menu."""
    menu = list(problem.experiments.values())
    offered = (series for experiment in menu[:: 1 + len(menu) // 16] for series in experiment.series)
    curves = dict.fromkeys([*offered, *(series for _, series, _ in predicted_curves(problem))])
    return [series for series in curves if series.noise.distribution != "exact"]


def _unread(series: Series) -> Stretch:
    floor = series.noise.floor
    return Stretch(series, series.times, np.full(len(series.times), floor or 0.0), -(floor is not None), 0)


def _summary(kind: str | None, times: Floats, curves: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """What is predicted of each oracle's curve, and its gradient."""
    if kind == "auc":
        return summarise_curve(kind, times, curves[:, None]), summarise_curve(
            kind, times, slopes.swapaxes(1, 2)
        )[:, None]
    if kind == "max":
        peak = np.arange(len(curves)), np.nan_to_num(curves).argmax(axis=1)
        return curves[peak][:, None], slopes[peak][:, None]
    return curves, slopes
