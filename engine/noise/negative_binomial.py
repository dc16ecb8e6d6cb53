"""Counts that scatter more than Poisson's, because their mean itself varies."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.model.expr import ONE, ZERO, Expr, apply
from engine.noise.counts import RAREST, Count, at_least_rarest, count_terms, divergence
from engine.noise.kind import MODEL, READING, RELATIVE, Expected, Terms
from engine.noise.poisson import Poisson

_LEAST_RELATIVE = 1e-4  # a dispersion over 1e8 would drown the likelihood in rounding
_SHIFT = 6  # Stirling's series with four terms is good to 1e-10 from here on


@dataclass(frozen=True)
class NegativeBinomial(Count):
    """A count with mean x and variance x + (relative · x)². So the dispersion is 1 / relative²."""

    width_gradient = (ZERO, ZERO, ONE)

    def terms(self, censored: int) -> Terms:
        mean, relative = at_least_rarest(MODEL), apply("max", RELATIVE, _LEAST_RELATIVE)
        size = 1 / (relative * relative)
        excess, total = READING - mean, READING + size
        log_ratio = apply("log", total / (mean + size))
        # Stirling's formula turns the gamma functions into this and Poisson's constant.
        saturated = 0.5 * apply("log", total / size) - _stirling_rest(total) + _stirling_rest(size)
        saturated_by_size = apply("digamma", size) - apply("digamma", total) + apply("log", total / size)
        by_size = saturated_by_size - log_ratio + excess / (mean + size)
        return count_terms(
            half_deviance=divergence(READING, mean) - total * log_ratio,
            excess=excess,
            slope=-excess * size / (mean * (mean + size)),
            information=size / (mean * (mean + size)),
            saturated=saturated,
            saturated_slope=-2 * size / relative * saturated_by_size,
            width_slope=-2 * size / relative * by_size,
            # That of a Gaussian with the same variance: the exact one is an infinite sum.
            width_information=2 * size * (mean / (mean + size)) ** 2,
        )

    def constant(self, readings: Floats) -> Floats:
        return Poisson().constant(readings)

    def draw_counts(self, values: Floats, expected: Expected, rng: np.random.Generator) -> Floats:
        size = np.fmax(expected.relative, _LEAST_RELATIVE) ** -2
        return Poisson().draw_counts(rng.gamma(size, np.maximum(values, 0) / size), expected, rng)

    def moments(self, expected: Expected) -> tuple[Floats, Floats]:
        mean = np.maximum(expected.values, RAREST)
        return mean, np.sqrt(mean + (expected.relative * mean) ** 2) / expected.trust


def _stirling_rest(x: Expr) -> Expr:
    """log Γ(x) less Stirling's (x - ½) log x - x + ½ log 2π (Abramowitz and Stegun, 6.1.41)."""
    far, steps = x + _SHIFT, ONE
    for k in range(_SHIFT):
        steps = steps * ((x + k) / far)
    series = sum(c * far ** (-1 - 2 * k) for k, c in enumerate([1 / 12, -1 / 360, 1 / 1260, -1 / 1680]))
    return series + (x - 0.5) * apply("log", far / x) - _SHIFT - apply("log", steps)
