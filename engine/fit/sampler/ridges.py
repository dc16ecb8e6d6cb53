"""Directions of a few unknowns along which the fit hardly changes, from Gauss–Newton matrices."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.fit.space import Space

_MOST_FOLLOWERS = 5
_DIRECTIONS, _MORE_PER_UNKNOWN = 128, 8


@dataclass(frozen=True, eq=False)
class Ridges:
    """In each row the first of the `columns` leads. Slopes are each column's change for the leader's."""

    columns: Ints
    slopes: Floats
    natural_slopes: Floats
    widths: Floats  # how far the leader can go
    log: Bools  # by unknown
    prior_sd: Floats
    mode_sd: Floats  # the spread within one mode, by its curvature


def find_ridges(
    space: Space, anchors: Floats, curvatures: Floats, sd: Floats, emphasis: Floats, rng: np.random.Generator
) -> Ridges:
    """Each direction is from the curvature at one of the `anchors`. `sd` is the spread of the draws."""
    size = anchors.shape[1]
    # In units of the spread, beyond which no step need go.
    curvatures = curvatures * np.outer(sd, sd)
    curvatures = curvatures * (1 + 1e-13 * np.eye(size)) + np.eye(size)
    count = _DIRECTIONS + _MORE_PER_UNKNOWN * size
    homes = rng.integers(len(anchors), size=count)
    # An unknown that is wide, and yet stiff while the others stand still, is on a long ridge.
    stiffness = np.log(np.einsum("nii->ni", curvatures)).mean(axis=0)
    turns = emphasis * (stiffness + 0.1) * (np.minimum(sd / space.prior.sd, 1) + 0.03)
    columns = _followers(curvatures, homes, rng.choice(size, count, p=turns / turns.sum()), rng)

    # Some rows use only their first followers, since a ridge of fewer unknowns is straight for longer.
    places = np.arange(columns.shape[1])
    used = places <= rng.integers(columns.shape[1], size=(count, 1))
    blocks = curvatures[homes[:, None, None], columns[:, :, None], columns[:, None, :]]
    blocks = np.where(used[:, :, None] & used[:, None, :], blocks, np.eye(len(places)))
    covariances = np.linalg.inv(blocks)[:, 0] * sd[columns] * sd[columns[:, :1]]
    slopes = covariances / covariances[:, :1]
    stretches = space.stretch(space.vectors(anchors))[homes[:, None], columns]
    return Ridges(
        columns,
        slopes,
        slopes * stretches / stretches[:, :1],
        np.sqrt(np.abs(covariances[:, 0])),
        np.array([unknown.log for unknown in space.free_unknowns]),
        space.prior.sd,
        sd * np.sqrt(np.median(np.abs(np.einsum("nii->ni", np.linalg.inv(curvatures))), axis=0)),
    )


def _followers(curvatures: Floats, homes: Ints, leaders: Ints, rng: np.random.Generator) -> Ints:
    """Each leader, then the unknowns that make up best for its step: a Cholesky factorisation with pivots."""
    rows, columns = np.arange(len(leaders)), [leaders]
    couplings, stiffness = curvatures[homes, leaders], np.einsum("nii->ni", curvatures)[homes]
    factors: list[Floats] = []
    for _ in range(min(_MOST_FOLLOWERS, couplings.shape[1] - 1)):
        # Chance breaks ties, as between the terms of a sum.
        gains = couplings**2 / np.maximum(stiffness, 1) * rng.uniform(0.7, 1, couplings.shape)
        gains[rows[:, None], np.transpose(columns)] = -1
        columns.append(best := gains.argmax(axis=1))
        root = np.sqrt(np.maximum(stiffness[rows, best], 1))[:, None]
        factor = (curvatures[homes, best] - sum(f * f[rows, best, None] for f in factors)) / root
        couplings, stiffness = couplings - factor * couplings[rows, best, None] / root, stiffness - factor**2
        factors.append(factor)
    return np.transpose(columns)
