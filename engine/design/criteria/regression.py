"""What a linear regression on simulated results would leave of each error.

No estimator does worse than the posterior mean, so this bounds the error from above. It needs no slopes:
it sees thresholds, and readings that tell distant explanations apart.
"""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats
from engine.design.criteria.criterion import Change
from engine.design.criteria.particles import Particles
from engine.design.criteria.results import Results

_CHANCE_MARGIN = 1.5  # over the largest squared correlation that chance gives, as members are not independent
_MOST_EXPLAINED = 1 - 1e-8


class TargetRegression:
    """Each experiment's regression is kept as an information matrix, and those of a set are added."""

    def __init__(self, particles: Particles, pending: Sequence[Results], moves: Sequence[Results]) -> None:
        features, self._summing = particles.features, particles.summing
        basis = _orthonormal(features)
        self._loadings = basis.T @ features
        self._totals = (self._loadings**2).sum(axis=0) @ self._summing
        self._base = np.eye(basis.shape[1]) + sum(_information(basis, each) for each in pending)
        self._matrices = np.array([_information(basis, each) for each in moves])

    def shares(self, changes: Sequence[Change], held: Change = ()) -> Floats:
        """[change, row]: of each error as it was fitted, the share that is left."""
        counts = move_counts(changes, held, len(self._matrices))
        precision = self._base + np.tensordot(counts, self._matrices, axes=1)
        left = (self._loadings * np.linalg.solve(precision, self._loadings[None])).sum(axis=1) @ self._summing
        return np.divide(left, self._totals, out=np.ones_like(left), where=self._totals > 0)


def move_counts(changes: Sequence[Change], held: Change, moves: int) -> np.ndarray:
    """[change, move]: how often each is bought in all."""
    counts = np.tile(np.bincount(np.array(held, np.int64), minlength=moves), (len(changes), 1))
    for row, change in zip(counts, changes, strict=True):
        for move in change:
            row[move if move >= 0 else ~move] += 1 if move >= 0 else -1
    return counts


def _orthonormal(columns: Floats) -> Floats:
    standard = columns / (np.linalg.norm(columns, axis=0) + 1e-300)
    strengths, axes = np.linalg.eigh(standard.T @ standard)
    kept = strengths > 1e-10
    return standard @ (axes[:, kept] / np.sqrt(strengths[kept]))


def _information(basis: Floats, simulated: Results) -> Floats:
    """A canonical correlation r leaves 1 - r² of its direction's variance: information r²/(1 - r²)."""
    results = _orthonormal(simulated.components * simulated.regresses)
    directions, correlations, _ = np.linalg.svd(basis.T @ results, full_matrices=False)
    # The r² that unrelated samples reach, with these ratios of columns to rows (Wachter 1980).
    p, q = ((columns.shape[1] + 1) / len(basis) for columns in (basis, results))
    chance = (np.sqrt(p * (1 - q)) + np.sqrt(q * (1 - p))) ** 2 if p + q < 1 else 1.0
    squares = np.minimum(correlations**2, _MOST_EXPLAINED)
    is_real = squares > min(_CHANCE_MARGIN * chance, (1 + chance) / 2)
    adjusted = np.where(is_real, (squares - chance / 2) / (1 - chance / 2), 0)
    return (directions * (adjusted / (1 - adjusted))) @ directions.T
