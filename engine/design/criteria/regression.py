"""What a linear regression on simulated results would leave of each error.

No estimator does worse than the posterior mean, so this bounds the error from above. It needs no slopes:
it sees thresholds, and readings that tell distant explanations apart.
"""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats
from engine.design.criteria.cholesky import GROUP, inverse_diagonals, triangle
from engine.design.criteria.criterion import Change
from engine.design.criteria.particles import Particles

_CHANCE_MARGIN = 1.5  # over the largest squared correlation that chance gives, as members are not independent
_MOST_EXPLAINED = 1 - 1e-8


class TargetRegression:
    """Each experiment's regression is kept as an information matrix, and those of a set are added."""

    def __init__(self, particles: Particles, pending: Sequence[Floats], moves: Sequence[Floats]) -> None:
        """The experiments are given by their `regression_information`."""
        squares = (particles.features**2).sum(axis=0)
        self._size, self._summing = len(squares), squares[:, None] * particles.summing
        self._totals = self._summing.sum(axis=0)
        self._base = triangle(particles.whitening @ particles.whitening.T) + sum(pending)
        self._matrices = np.array(moves)

    def shares(self, changes: Sequence[Change], held: Change = ()) -> Floats:
        """[change, row]: of each error as it was fitted, the share that is left."""
        counts = move_counts([*changes, *[()] * (-len(changes) % GROUP)], held, len(self._matrices))
        left = inverse_diagonals(self._base + counts @ self._matrices, self._size)[: len(changes)]
        left = left @ self._summing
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


def regression_information(particles: Particles, components: Floats) -> Floats:
    """The lower triangle of what results with these components [particle, component] tell of the features,
    each of unit length. A canonical correlation r leaves 1 - r² of its direction's variance: information
    r²/(1 - r²)."""
    basis, results = particles.white_features, _orthonormal(components)
    directions, correlations, _ = np.linalg.svd(basis.T @ results, full_matrices=False)
    # The r² that unrelated samples reach, with these ratios of columns to rows (Wachter 1980).
    p, q = ((columns.shape[1] + 1) / len(basis) for columns in (basis, results))
    chance = (np.sqrt(p * (1 - q)) + np.sqrt(q * (1 - p))) ** 2 if p + q < 1 else 1.0
    squares = np.minimum(correlations**2, _MOST_EXPLAINED)
    is_real = squares > min(_CHANCE_MARGIN * chance, (1 + chance) / 2)
    adjusted = np.where(is_real, (squares - chance / 2) / (1 - chance / 2), 0)
    directions = particles.whitening @ directions
    return triangle((directions * (adjusted / (1 - adjusted))) @ directions.T)
