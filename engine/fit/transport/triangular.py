"""A triangular (Knothe–Rosenblatt) map from a standard normal *latent* vector to a point within bounds.

In its order, each unknown is  x = bend(mean(earlier) + scale(earlier) · residual(z)).  The mean follows a
curved ridge, the scale a funnel, the residual a skew or a plateau, and the bend keeps x inside its bounds.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.transport import layout
from engine.fit.transport.kernel import apply_map
from engine.fit.transport.regression import Regression
from engine.kernel.build import Kernel
from engine.kernel.host import LANES

SOFTNESS = 0.5  # the bend at a bound is this share of the unknown's width, given the earlier ones


@dataclass(frozen=True, eq=False)
class Conditional:
    """One unknown, given those before it. `row` is as `layout` has it."""

    row: Floats
    mean: Regression
    log_scale: Regression


class TriangularMap:
    def __init__(self, order: Ints, conditionals: Sequence[Conditional]) -> None:
        regressions = [each for own in conditionals for each in (own.mean, own.log_scale)]
        self._tables = (
            order.astype(np.int64),
            np.array([own.row for own in conditionals]),
            np.cumsum([0, *(len(each.terms) for each in regressions)]),
            np.concatenate([each.terms for each in regressions]),
            np.concatenate([each.coefficients for each in regressions]),
        )

    @classmethod
    def gaussian(cls, centre: Floats, precision: Floats, lower: Floats, upper: Floats) -> TriangularMap:
        """A normal distribution, bent in at the bounds."""
        sd = np.sqrt(np.abs(np.diag(np.linalg.inv(precision))))
        # Those nearest a bound come first, so that the others follow them when they are bent.
        order = np.argsort(np.minimum(centre - lower, upper - centre) / sd, kind="stable")
        backwards = (precision * np.outer(sd, sd))[np.ix_(order[::-1], order[::-1])]
        root = np.linalg.cholesky(backwards)[::-1, ::-1].T  # root @ standardised point = latent
        conditionals = []
        for place, column in enumerate(order):
            width = 1 / root[place, place]
            row = new_row(centre[column], sd[column], lower[column], upper[column], width)
            row[layout.RESIDUALS :] = width * layout.LATENT_KNOTS
            mean = Regression.linear(np.append(0.0, -width * root[place, :place]))
            conditionals.append(Conditional(row, mean, Regression.linear(np.zeros(1))))
        return cls(order, conditionals)

    def to_latent(self, points: Floats) -> tuple[Floats, Floats]:
        """With the log-density at each point."""
        latent, log_stretch = self._apply(True, points)
        return latent, _log_density(latent, log_stretch)

    def from_latent(self, latent: Floats) -> tuple[Floats, Floats]:
        """With the log-density at each point."""
        points, log_stretch = self._apply(False, latent)
        return points, _log_density(latent, log_stretch)

    def _apply(self, to_latent: bool, given: Floats) -> tuple[Floats, Floats]:
        count, size = given.shape
        answer, log_stretch = np.empty((size, count)), np.empty(count)
        scratch = np.empty(LANES * layout.linear_base(size))
        by_unknown = np.ascontiguousarray(given.T)
        _kernel(to_latent)(count, size, *self._tables, scratch, by_unknown, answer, log_stretch)
        return answer.T, log_stretch


def new_row(centre: float, sd: float, lower: float, upper: float, width: float) -> Floats:
    """Without its hinges and residuals. `width` is the standardised unknown's, given the earlier ones."""
    row = np.zeros(layout.ROW)
    row[[layout.CENTRE, layout.SD, layout.SOFTNESS]] = centre, sd, SOFTNESS * width
    row[[layout.LOWER, layout.UPPER]] = (lower - centre) / sd, (upper - centre) / sd
    return row


@cache
def _kernel(to_latent: bool) -> Kernel:
    return apply_map.compile(to_latent)


@np.errstate(invalid="ignore", over="ignore")  # on or past a bound there is no latent vector
def _log_density(latent: Floats, log_stretch: Floats) -> Floats:
    squares = np.einsum("ni,ni->n", latent, latent)
    log_density = -0.5 * (squares + latent.shape[1] * math.log(2 * math.pi)) - log_stretch
    return np.where(np.isfinite(log_density), log_density, -np.inf)
