"""What the kinds of counted readings share.

A count has no width to widen, so distrust scales its deviance instead: quasi-likelihood (Wedderburn 1974).
"""

from abc import abstractmethod

import numpy as np

from engine.arrays import Floats
from engine.model.expr import ZERO, Expr, apply, where
from engine.noise.kind import TRUST, Expected, Kind, Terms

RAREST = 1e-12  # a probability or a mean count under this is the solver's noise


class Count(Kind):
    is_count = True

    def draw(self, expected: Expected, rng: np.random.Generator) -> Floats:
        values = np.broadcast_to(expected.values, np.broadcast(*expected).shape)
        solved = np.isfinite(values)
        return np.where(solved, self.draw_counts(np.where(solved, values, 0.0), expected, rng), np.nan)

    @abstractmethod
    def draw_counts(self, values: Floats, expected: Expected, rng: np.random.Generator) -> Floats: ...


def at_least_rarest(value: Expr) -> Expr:
    return where(apply("lt", value, RAREST), RAREST, value)


def divergence(count: Expr, mean: Expr) -> Expr:
    """count · log(count / mean), which is 0 for a count of 0."""
    return count * apply("log", apply("max", count, RAREST) / mean)


def count_terms(
    half_deviance: Expr,
    excess: Expr,
    slope: Expr,
    information: Expr,
    saturated: Expr = ZERO,
    saturated_slope: Expr = ZERO,
    width_slope: Expr = ZERO,
    width_information: Expr = ZERO,
) -> Terms:
    """`excess` is the count less its mean, and `saturated` the cost that a perfect fit still has."""
    weight = TRUST * TRUST
    error = 2 * weight * apply("abs", half_deviance)
    return Terms(
        cost=weight * (half_deviance + saturated),
        error=error,
        residual=where(apply("lt", excess, 0), -1.0, 1.0) * apply("sqrt", error),
        model_slope=weight * slope,
        model_root=TRUST * apply("sqrt", information),
        width_slope=weight * width_slope,
        width_root=TRUST * apply("sqrt", width_information),
        normaliser=weight * saturated,
        normaliser_slope=weight * saturated_slope,
    )


def linear_in_counts(
    kind: Kind, results: Floats, expected: Expected, natural: Floats, rest: Floats
) -> Floats:
    """[result, particle] of a log-likelihood count · natural - rest + h(count), as matrix products."""
    read, counts = ~np.isnan(results), np.nan_to_num(results)
    weight = np.square(expected.trust)
    total = counts @ (weight * natural).T - read @ (weight * rest).T
    # The term h(count) is whatever makes this right for one particle.
    k = int(np.isfinite(natural + rest).all(axis=1).argmax())
    one = Expected(*(each[k] for each in np.broadcast_arrays(*expected)))
    return total + ((kind.log_density(counts, one) * read).sum(axis=1) - total[:, k])[:, None]
