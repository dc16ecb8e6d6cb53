"""The combinations of targets along which the members keep most of the prior's spread."""

import numpy as np
from scipy import linalg

from engine.arrays import Floats
from engine.fit.space import Space
from engine.problem.scores import error_scale
from engine.record.reports import Combination

_OPEN_SHRINKAGE = 0.5
_MOST_COMBINATIONS = 10
_MOST_NAMES = 6


def undetermined(space: Space, points: Floats) -> list[Combination]:
    aimed = np.flatnonzero(space.target_weights)
    if not len(aimed) or len(points) < 2:
        return []
    sd, scales = space.prior.sd[aimed], np.array([error_scale(space.free_unknowns[k]) for k in aimed])
    covariance = np.atleast_2d(np.cov((points[:, aimed] / sd).T))
    variances, directions = np.linalg.eigh(covariance)
    combinations = []
    for direction in _sparse_basis(directions[:, variances > _OPEN_SHRINKAGE**2]):
        spread, moves = float(np.sqrt(direction @ covariance @ direction)), direction * sd / scales
        order = np.argsort(-np.abs(moves))[:_MOST_NAMES]
        powers = {
            space.free_unknowns[aimed[k]].name: round(float(moves[k] / moves[order[0]]), 1) for k in order
        }
        combinations.append(
            Combination(
                powers={name: power for name, power in powers.items() if abs(power) >= 0.3},
                error=spread * float(np.linalg.norm(moves)),
                shrinkage=min(spread, 1.0),
            )
        )
    return sorted(combinations, key=lambda each: -each["error"])[:_MOST_COMBINATIONS]


def _sparse_basis(directions: Floats) -> Floats:
    """Unit rows that span the columns, each with few names: eigenvectors of like size mix at will."""
    if not directions.size:
        return directions.T
    leaders = linalg.qr(directions.T, mode="r", pivoting=True)[1][: directions.shape[1]]
    rows = np.linalg.solve(directions[leaders].T, directions.T)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
