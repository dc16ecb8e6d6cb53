"""The modes of a Jacobian that may grow: eigenvalues, and left eigenvectors as columns.

All the modes of a large matrix cost far more than a solve. But the Cayley transform (A + s) / (A - s) sends
the eigenvalues that grow outside the unit circle, and a product of these, with an s for each decade, sends
those that plainly decay near to zero. Arnoldi's method finds the few that stand out in a few steps.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from engine.arrays import Floats

_STEPS = 30  # each gains a factor of about 4 on the modes that plainly decay
_STANDS_OUT = 0.7  # after the transform, under which a real eigenvalue that decays is at most 0.52
_CONVERGED = 1e-8  # the residual of a unit vector
_EXHAUSTED = 1e-12  # of a vector: what is left of it outside a space that holds it


def leading_modes(
    entries: Floats, places: tuple[np.ndarray, ...], size: int, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """Among them are all that grow faster than `least`. `places` are the entries' rows and columns."""
    # The transpose has the left eigenvectors.
    matrix = sparse.csc_array((entries, places[::-1]), shape=(size, size))
    matrix.eliminate_zeros()
    basis, projected = _arnoldi(_cayley_product(matrix, least), size)
    transformed, weights = np.linalg.eig(projected[:-1])
    weights = weights[:, np.abs(transformed) > _STANDS_OUT]
    if (np.abs(projected[-1] @ weights) > _CONVERGED).any():  # too many modes are only weakly damped
        return np.linalg.eig(matrix.toarray())
    modes = basis.T @ weights
    return (modes.conj() * (matrix @ modes)).sum(axis=0), modes


def _cayley_product(matrix: sparse.csc_array, least: float) -> Callable[[Floats], Floats]:
    """Of the matrix less `least`, so that conserved totals and slow processes count as decaying."""
    identity = sparse.identity(matrix.shape[0], format="csc")
    fastest = abs(matrix).sum(axis=0).max() + least
    shifts = np.geomspace(least, fastest, int(np.ceil(np.log10(fastest / least))) + 1)
    shifts = shifts * np.sqrt(2)  # a round number could be an eigenvalue
    factors = [splu(matrix - (least + shift) * identity) for shift in shifts]

    def apply(vector: Floats) -> Floats:
        for shift, factor in zip(shifts, factors, strict=True):
            vector = vector + 2 * shift * factor.solve(vector)
        return vector

    return apply


def _arnoldi(apply: Callable[[Floats], Floats], size: int) -> tuple[Floats, Floats]:
    """Orthonormal rows that span a Krylov space, and the Hessenberg matrix, which has one row more."""
    basis, projected = np.zeros((_STEPS + 1, size)), np.zeros((_STEPS + 1, _STEPS))
    start = np.random.default_rng(0).normal(size=size)
    basis[0] = start / np.linalg.norm(start)
    for step in range(_STEPS):
        vector = apply(basis[step])
        length = np.linalg.norm(vector)
        for _ in range(2):  # once leaves too much rounding error
            shares = basis @ vector
            vector = vector - shares @ basis
            projected[:, step] += shares
        projected[step + 1, step] = left = np.linalg.norm(vector)
        if left <= _EXHAUSTED * length:
            break
        basis[step + 1] = vector / left
    return basis[: step + 1], projected[: step + 2, : step + 1]
