"""A quadratic stand-in for each subject's cost, and the Gaussian that it gives for the subject's own values.

A *site*, in the word of expectation propagation, has the mean slope and the mean Gauss-Newton curvature over
some chains. It only shapes proposals, so its errors cost speed and never bias.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats
from engine.fit.hierarchy.subjects import Subjects, population_costs

_STEP = 2e-3  # of a central difference, in standard deviations of the population or the prior
_FINER = 0.03  # on the solver's tolerances, so that its errors stay small beside such a step


@dataclass(frozen=True, eq=False)
class Gaussians:
    """One for each chain and subject. `root` is the lower Cholesky factor of the precision."""

    mean: Floats
    root: Floats  # [variation, variation, chain, subject]

    def to_latent(self, own: Floats) -> Floats:
        return np.einsum("jkcn,jcn->kcn", self.root, own - self.mean)

    def from_latent(self, latent: Floats) -> Floats:
        return self.mean + _solve_transposed(self.root, latent)

    @property
    def log_scales(self) -> Floats:
        """[chain, subject]: half the logarithm of the precision's determinant."""
        return np.log(np.einsum("kkcn->kcn", self.root)).sum(axis=0)


@dataclass(frozen=True, eq=False)
class Sites:
    """Coordinates are a subject's own values, and then the shared unknowns, centred."""

    own: Floats  # [variation, 1, subject]: where they were taken
    shared: Floats
    slopes: Floats  # [coordinate, subject]
    curvature: Floats  # [coordinate, variation, subject]
    shared_curvature: Floats  # summed over subjects
    sharpening: Floats  # [shared, subject]: the slope of the curvature's logarithm by a level of the noise

    def gaussians(self, subjects: Subjects, points: Floats, sharpened: bool = True) -> Gaussians:
        """Each subject's own values given each point."""
        size, (typical, spreads) = len(self.own), subjects.distribution(points)
        moved = subjects.centring.centred(points)[:, subjects.shared] - self.shared
        strength = (
            np.exp(np.clip(moved @ self.sharpening, -30, 30)) if sharpened else np.ones((len(points), 1))
        )
        precision = self.curvature[:size, :, None] * strength
        precision[range(size), range(size)] += spreads**-2
        root = _cholesky(precision)
        pull = (typical - self.own) / spreads**2 - self._own_slopes(moved) * strength
        return Gaussians(self.own + _solve_transposed(root, _solve(root, pull)), root)

    def _own_slopes(self, moved: Floats) -> Floats:
        size = len(self.own)
        return self.slopes[:size, None] + moved @ self.curvature[size:].transpose(1, 0, 2)

    def marginal_costs(self, subjects: Subjects, points: Floats) -> Floats:
        """Of each point, with the own values integrated out, up to a constant."""
        size, moved = len(self.own), subjects.centring.centred(points)[:, subjects.shared] - self.shared
        given = self.gaussians(subjects, points, sharpened=False)
        shift = given.mean - self.own
        bent = np.einsum("jkn,kcn->jcn", self.curvature[:size], shift)
        costs = (shift * (self._own_slopes(moved) + bent / 2)).sum(axis=0) + given.log_scales
        costs += population_costs(given.mean, *subjects.distribution(points))
        shared_slopes = self.slopes[size:].sum(axis=1) + moved @ self.shared_curvature / 2
        return costs.sum(axis=1) + (moved * shared_slopes).sum(axis=1)


@np.errstate(all="ignore")  # a failed solve is NaN, and is left out
def find_sites(subjects: Subjects, points: Floats, own: Floats) -> Sites:
    """By central differences. All subjects move at once, so a coordinate takes two solves in all."""
    usual, observer, size = subjects.accuracy, subjects.observer, len(own)
    subjects = subjects.changed(replace(usual, rtol=usual.rtol * _FINER, atol=usual.atol * _FINER))
    spreads = np.where(subjects.log, 1.0, subjects.distribution(points)[1].mean(axis=(1, 2)))
    steps = _STEP * np.append(spreads, subjects.space.prior.sd[subjects.shared])
    values = subjects.solve(points, own).values
    rows = np.empty((*values.shape, len(steps)))
    slopes = np.empty((len(steps), *own.shape[1:]))
    sharpening = np.zeros((len(subjects.shared), observer.size))
    for k, step in enumerate(steps):
        up, down = (_moved(subjects, points, own, k, each) for each in (step, -step))
        rows[..., k] = (up - down) / (2 * step)
        slopes[k] = (subjects.costs_of(up) - subjects.costs_of(down)) / (2 * step)
        if k >= size and not np.nan_to_num(rows[:, : observer.size, k]).any():
            growth = np.log(observer.details(up).slopes / observer.details(down).slopes) / step
            sharpening[k - size] = np.nan_to_num(growth, posinf=0, neginf=0).mean(axis=0)
    observer.linearise(values, rows, "working")

    curvature = np.zeros((len(subjects.names), len(steps), len(steps)))
    usable, places = np.asarray(np.isfinite(slopes).all(axis=0)), _places(subjects)
    by_subject = np.zeros((len(subjects.shared), len(subjects.names)))
    for subject, positions in enumerate(places):
        usable[:, subject] &= np.abs(rows[:, positions]).max(axis=(1, 2)) < 1e100
        stacked = rows[np.ix_(usable[:, subject], positions)].reshape(-1, len(steps))
        curvature[subject] = stacked.T @ stacked
        by_subject[:, subject] = sharpening[:, positions[positions < observer.size]].mean(axis=1)
    counts = np.maximum(usable.sum(axis=0), 1)
    curvature /= counts[:, None, None]
    return Sites(
        own=(np.where(usable, own, 0).sum(axis=1) / counts)[:, None],
        shared=subjects.centring.centred(points)[:, subjects.shared].mean(axis=0),
        slopes=np.where(usable, slopes, 0).sum(axis=1) / counts,
        curvature=np.ascontiguousarray(curvature[:, :, :size].transpose(1, 2, 0)),
        shared_curvature=curvature[:, size:, size:].sum(axis=0),
        sharpening=by_subject,
    )


def _moved(subjects: Subjects, points: Floats, own: Floats, coordinate: int, step: float) -> Floats:
    centred, own = subjects.centring.centred(points), own.copy()
    if coordinate < len(own):
        own[coordinate] += step
    else:
        centred[:, subjects.shared[coordinate - len(own)]] += step
    return subjects.solve(subjects.centring.points(centred), own).values


def _places(subjects: Subjects) -> list[np.ndarray]:
    """Each subject's positions in a solution."""
    places: list[list[int]] = [[] for _ in subjects.names]
    for stretch, parts in subjects.observer.information_rows.items():
        for part in parts:
            places[stretch.owner] += range(part.start, part.stop)
    return list(map(np.array, places))


# The matrices are tiny and many, so these loop over their entries and leave the rest to NumPy.


def _cholesky(matrix: Floats) -> Floats:
    root = np.zeros_like(matrix)
    for k in range(len(matrix)):
        column = matrix[k:, k] - (root[k:, :k] * root[k, :k]).sum(axis=1)
        column[0] = np.maximum(column[0], 1e-14 * matrix[k, k])
        root[k:, k] = column / np.sqrt(column[0])
    return root


def _solve(root: Floats, right: Floats) -> Floats:
    found = np.empty((len(root), *root.shape[2:]))
    for k in range(len(root)):
        found[k] = (right[k] - (root[k, :k] * found[:k]).sum(axis=0)) / root[k, k]
    return found


def _solve_transposed(root: Floats, right: Floats) -> Floats:
    found = np.empty(np.broadcast_shapes(right.shape, root.shape[1:]))
    for k in reversed(range(len(root))):
        found[k] = (right[k] - (root[k + 1 :, k] * found[k + 1 :]).sum(axis=0)) / root[k, k]
    return found
