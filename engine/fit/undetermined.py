"""The combinations of unknowns that the data leave open."""

import numpy as np
from scipy import linalg

from engine.arrays import Floats, Ints
from engine.fit.posterior import Posterior
from engine.problem.scores import error_scale
from engine.record.reports import Combination

_OPEN_SHRINKAGE = 0.5
_MOST_OPEN = 10
_PROBES = 24  # members at which the curvature is taken
_FLAT = 0.01  # of the prior's precision: what the data add along a flat direction is less
_SOLVER_ERROR = 1e-13  # of the greatest curvature
_LEAST_POWER, _LEAST_FLAT_POWER = 0.3, 0.05


def undetermined(posterior: Posterior, members: Floats) -> list[Combination]:
    """Every direction in which the likelihood is flat; then those in which the targets keep most of their
    prior's spread. The members alone would hide a flat direction that a bound or a prior makes narrow."""
    space = posterior.space
    lasting = np.flatnonzero([not unknown.per_result for unknown in space.free_unknowns])
    if not len(lasting) or len(members) < 2:
        return []
    covariance = np.atleast_2d(np.cov((members / space.prior.sd).T))

    def described(columns: Ints, directions: Floats, least_power: float) -> list[Combination]:
        """`directions` are columns, in units of the prior's spread."""
        unknowns = [space.free_unknowns[k] for k in columns]
        found = []
        for direction in _sparse_basis(directions):
            spread = float(np.sqrt(direction @ covariance[np.ix_(columns, columns)] @ direction))
            moves = direction * space.prior.sd[columns] / [error_scale(unknown) for unknown in unknowns]
            powers = moves / moves[np.abs(moves).argmax()]
            named = [k for k in np.argsort(-np.abs(powers), kind="stable") if abs(powers[k]) >= least_power]
            found.append(
                Combination(
                    powers={unknowns[k].name: float(f"{powers[k]:.1g}") for k in named},
                    error=spread * float(np.linalg.norm(moves)),
                    shrinkage=min(spread, 1.0),
                )
            )
        return sorted(found, key=lambda each: -each["error"])

    flat = described(lasting, _flat_directions(posterior, members[:_PROBES], lasting), _LEAST_FLAT_POWER)
    # A threshold has no slope anywhere, yet readings on either side of it narrow it.
    flat = [each for each in flat if len(each["powers"]) > 1 or each["shrinkage"] > _OPEN_SHRINKAGE]
    aimed = np.flatnonzero(space.target_weights)
    variances, directions = np.linalg.eigh(covariance[np.ix_(aimed, aimed)])
    wide = described(aimed, directions[:, variances > _OPEN_SHRINKAGE**2], _LEAST_POWER)
    named = {name for each in flat for name in each["powers"]}
    return flat + [each for each in wide if not named.issuperset(each["powers"])][:_MOST_OPEN]


def _flat_directions(posterior: Posterior, members: Floats, lasting: Ints) -> Floats:
    """Those that are flat at every member, as seen from the one where most unknowns take part in them.

    Along k1 + k2 = 1, a member with a tiny k1 would show only k1.
    """
    if posterior.space.is_of_subjects:
        return np.empty((len(lasting), 0))
    around, sd = posterior.quadratic(members), posterior.space.prior.sd
    curvatures = around.curvature[np.isfinite(around.cost)] * np.outer(sd, sd)
    if not len(curvatures):
        return np.empty((len(lasting), 0))
    strengths, directions = np.linalg.eigh(curvatures)
    count = (strengths < _FLAT + _SOLVER_ERROR * strengths[:, -1:]).sum(axis=1).min()
    flat = directions[:, lasting, :count]
    # Without the copies of per-result unknowns, some of the directions may coincide or vanish.
    basis, sizes, _ = np.linalg.svd(flat[np.linalg.norm(flat, axis=2).sum(axis=1).argmax()])
    return basis[:, : np.sum(sizes > _LEAST_FLAT_POWER)]


def _sparse_basis(directions: Floats) -> Floats:
    """Unit rows that span the columns, each with few names: eigenvectors of like size mix at will."""
    if not directions.size:
        return directions.T
    leaders = linalg.qr(directions.T, mode="r", pivoting=True)[1][: directions.shape[1]]
    rows = np.linalg.solve(directions[leaders].T, directions.T)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
