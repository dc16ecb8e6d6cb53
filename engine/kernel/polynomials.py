"""Polynomials that stand in for functions."""

from collections.abc import Callable, Sequence

import numpy as np

from engine.kernel.values import Value


def fit(function: Callable, low: float, high: float, degree: int) -> list[float]:
    """Coefficients, lowest first, of the interpolant at Chebyshev's nodes: close to the best polynomial."""
    nodes = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1))
    return np.linalg.solve(np.vander(nodes, increasing=True), function(nodes)).tolist()


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


def long_polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """As four polynomials in x⁴, which the processor overlaps. In one, each term would wait for the last."""
    square = x * x
    fourth = square * square
    a, b, c, d = (polynomial(fourth, coefficients[k::4]) for k in range(4))
    return (a + b * x) + (c + d * x) * square
