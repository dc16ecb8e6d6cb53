"""Gaussian noise, and log-normal noise as its twin on a logarithmic scale."""

import math
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.model.expr import ONE, Expr, apply, where
from engine.noise.kind import Expected, Terms
from engine.noise.location_scale import TINY, LocationScale

_MOST_WIDTHS_APART = 1e6  # beyond it, the expanded square loses more than 1e-4 to rounding


@dataclass(frozen=True)
class Normal(LocationScale):
    can_drift = True
    standard_deviation = 1.0
    normaliser = 0.5 * math.log(2 * math.pi)
    width_information = 2.0

    def standard_terms(self, z: Expr) -> Terms:
        # The width's curvature is 2 on average. Growing with z², it keeps a far-off step from overshooting.
        square = z * z
        return Terms(0.5 * square, square, z, -z, ONE, 1 - square, apply("sqrt", 1 + square))

    def log_cdf(self, z: Expr) -> tuple[Expr, Expr, Expr]:
        log_chance = apply("log_ndtr", z)
        hazard = where(apply("lt", z, -1e3), -z, apply("exp", -0.5 * z * z - self.normaliser - log_chance))
        return log_chance, hazard, hazard * (hazard + z)

    def standard_draws(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return rng.normal(size=shape)

    def log_likelihoods(self, results: Floats, expected: Expected) -> Floats:
        """With (y - x)² expanded, the sum over readings is one matrix product."""
        hidden = results <= (-np.inf if self.floor is None else self.floor)
        read = ~np.isnan(results) & ~hidden
        readings = np.where(read, results, 1.0)
        centre = (self.transform(readings) * read).sum(axis=0) / np.maximum(read.sum(axis=0), 1)
        y = (self.transform(readings) - centre) * read
        values = expected.values if self.scale == "linear" else np.maximum(expected.values, TINY)
        x, width = self.transform(values) - centre, self.width(expected)
        if (np.abs(y).max(axis=0, initial=0) > _MOST_WIDTHS_APART * width).any():
            return super().log_likelihoods(results, expected)
        precision = width**-2
        statistics = [y * y, y, read]
        weights = [-0.5 * precision, x * precision, -0.5 * x * x * precision - np.log(width)]
        if hidden.any():
            statistics.append(hidden)
            weights.append(self.log_density(np.array([self.floor]), expected, -1))
        constants = (self.constant(readings) * read).sum(axis=1, keepdims=True)
        return np.hstack(statistics) @ np.hstack(weights).T - constants
