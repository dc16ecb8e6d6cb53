"""A triangular (Knothe–Rosenblatt) map from a standard normal *latent* vector to a point within bounds.

In its order, each unknown is  x = bend(mean(earlier) + scale(earlier) · residual(z)).  The mean follows a
curved ridge, the scale a funnel, the residual a skew or a plateau, and the bend keeps x inside its bounds.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.transport import layout
from engine.fit.transport.kernel import apply_maps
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
        self.tables = (
            order.astype(np.int64),
            np.array([own.row for own in conditionals]),
            np.array([len(each.terms) for each in regressions]),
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

    @cached_property
    def _alone(self) -> MapStack:
        return MapStack([self])

    def to_latent(self, points: Floats) -> tuple[Floats, Floats]:
        """With the log-density at each point."""
        latents, log_densities = self._alone.to_latent(points)
        return latents[0], log_densities[0]

    def from_latent(self, latent: Floats) -> tuple[Floats, Floats]:
        """With the log-density at each point."""
        return self._alone.from_latent(np.array([0, len(latent)]), latent)


class MapStack:
    """Several maps in one set of tables, so that one call of the kernel serves them all."""

    def __init__(self, maps: Sequence[TriangularMap]) -> None:
        columns = zip(*(each.tables for each in maps), strict=True)
        order, rows, lengths, terms, coefficients = map(np.concatenate, columns)
        self._count, self._tables = (
            len(maps),
            (order, rows, np.append(0, np.cumsum(lengths)), terms, coefficients),
        )

    def to_latent(self, points: Floats) -> tuple[Floats, Floats]:
        """By map: each point's latent vector and its log-density."""
        return self._apply(True, np.zeros(1, np.int64), points)

    def from_latent(self, spans: Ints, latent: Floats) -> tuple[Floats, Floats]:
        """Map k takes the rows from spans[k] to spans[k + 1]. With each point's log-density under its map."""
        points, log_densities = self._apply(False, spans, latent)
        return points[0], log_densities[0]

    def _apply(self, to_latent: bool, spans: Ints, given: Floats) -> tuple[Floats, Floats]:
        (count, size), layers = given.shape, self._count if to_latent else 1
        answers, costs = np.empty((layers, size, count)), np.empty((layers, count))
        scratch = np.empty(LANES * layout.linear_base(size))
        by_unknown = np.ascontiguousarray(given.T)
        _kernel(to_latent)(
            count, size, self._count, spans, *self._tables, scratch, by_unknown, answers, costs
        )
        # On or past a bound there is no latent vector.
        log_densities = np.where(np.isfinite(costs), -0.5 * size * math.log(2 * math.pi) - costs, -np.inf)
        return answers.transpose(0, 2, 1), log_densities


def new_row(centre: float, sd: float, lower: float, upper: float, width: float) -> Floats:
    """Without its hinges and residuals. `width` is the standardised unknown's, given the earlier ones."""
    row = np.zeros(layout.ROW)
    row[[layout.CENTRE, layout.SD, layout.SOFTNESS]] = centre, sd, SOFTNESS * width
    row[[layout.LOWER, layout.UPPER]] = (lower - centre) / sd, (upper - centre) / sd
    return row


@cache
def _kernel(to_latent: bool) -> Kernel:
    return apply_maps.compile(to_latent)
