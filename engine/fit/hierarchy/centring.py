"""Centred coordinates for results' deviations whose spread is unknown.

The readings see only spread × deviation, and a gain trades off against the subjects' volumes through that
product. That ridge is straight in centred coordinates, where the product takes the deviation's place.
"""

import numpy as np

from engine.arrays import Floats
from engine.fit.space import Space
from engine.fit.transport.training import Scope
from engine.fit.transport.triangular import TriangularMap

_LATE = 10.0  # on a product's prior width, so that a map takes it after its spread, and follows the funnel


class Centring:
    def __init__(self, space: Space) -> None:
        self._columns, self._spreads = np.array([*space.spread_of.items()], int).reshape(-1, 2).T
        self._space = space

    def _factors(self, points: Floats) -> Floats:
        """Each deviation's spread, over that at the prior's centre."""
        if not len(self._columns):
            return np.ones((len(points), 0))
        vectors = self._space.vectors(np.vstack([self._space.prior.centre, points]))
        spreads = np.maximum(vectors[:, self._space.free[self._spreads]], 1e-12)
        return spreads[1:] / spreads[0]

    def centred(self, points: Floats) -> Floats:
        centred = points.copy()
        centred[:, self._columns] *= self._factors(points)
        return centred

    def points(self, centred: Floats) -> Floats:
        points = centred.copy()
        points[:, self._columns] /= self._factors(centred)
        return points

    def log_stretch(self, points: Floats) -> Floats:
        """The logarithm of the Jacobian of `centred`."""
        return np.log(self._factors(points)).sum(axis=1)

    def scope(self) -> Scope:
        """The prior's bounds and widths in centred coordinates."""
        prior = self._space.prior
        widest, order = np.ones((2, len(prior.sd)))
        widest[self._columns], order[self._columns] = self._factors(prior.upper[None])[0], _LATE
        return Scope(prior.lower * widest, prior.upper * widest, prior.sd * order)


class CentredMap:
    """A map that was fitted in centred coordinates, as one of points."""

    def __init__(self, fitted: TriangularMap, centring: Centring) -> None:
        self._fitted, self._centring = fitted, centring

    def to_latent(self, points: Floats) -> tuple[Floats, Floats]:
        latent, log_density = self._fitted.to_latent(self._centring.centred(points))
        return latent, log_density + self._centring.log_stretch(points)

    def from_latent(self, latent: Floats) -> tuple[Floats, Floats]:
        centred, log_density = self._fitted.from_latent(latent)
        points = self._centring.points(centred)
        return points, log_density + self._centring.log_stretch(points)


Shape = TriangularMap | CentredMap
