"""A move for results' gains whose spread is unknown.

The readings see only the product of a spread and a deviation. What makes up for a change of that product is
linear in it, so the ridge is bent in the searched coordinates, and a map does not learn its far ends.
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.space import Space


@dataclass(frozen=True, eq=False)
class GainRidges:
    """`slopes` [deviation, unknown] say how all else follows each product."""

    space: Space
    deviations: Ints
    spreads: Ints  # of each deviation
    slopes: Floats

    @classmethod
    def of(cls, space: Space, draws: Floats) -> "GainRidges | None":
        if not space.spread_of:
            return None
        deviations, spreads = np.array([*space.spread_of.items()]).T
        products = _products(space, draws, deviations, spreads)
        slopes = np.linalg.lstsq(products - products.mean(axis=0), draws - draws.mean(axis=0))[0]
        slopes[:, deviations] = slopes[:, spreads] = 0
        return cls(space, deviations, spreads, slopes)

    def propose(self, points: Floats, shares: Floats, rng: np.random.Generator) -> Floats:
        """One spread or deviation steps by a share of its prior's width. As a shear, it is symmetric."""
        columns = rng.choice(np.append(self.deviations, self.spreads), len(points))
        moved = points.copy()
        steps = shares * self.space.prior.sd[columns] * rng.standard_normal(len(points))
        moved[np.arange(len(points)), columns] += steps
        before, after = (
            _products(self.space, each, self.deviations, self.spreads) for each in (points, moved)
        )
        return moved + (after - before) @ self.slopes


def _products(space: Space, points: Floats, deviations: Ints, spreads: Ints) -> Floats:
    return points[:, deviations] * space.vectors(points)[:, space.free[spreads]]
