"""Laplace noise, whose tails are heavier than the Gaussian's. PEtab problems may state it."""

import math
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.model.expr import Expr, apply, where
from engine.noise.kind import Terms
from engine.noise.location_scale import LocationScale

_ROUNDED_TIP = 0.3  # the cost has no curvature, so steps use a parabola that lies above it but for its tip


@dataclass(frozen=True)
class Laplace(LocationScale):
    standard_deviation = math.sqrt(2)
    normaliser = math.log(2)
    width_information = 1.0

    def standard_terms(self, z: Expr) -> Terms:
        size, sign = apply("abs", z), where(apply("lt", z, 0), -1.0, 1.0)
        reweighted = 1 / apply("sqrt", size + _ROUNDED_TIP)
        return Terms(size, 2 * size, z, -sign, reweighted, 1 - size, apply("sqrt", 0.5 + size))

    def log_cdf(self, z: Expr) -> tuple[Expr, Expr, Expr]:
        tail, below = 0.5 * apply("exp", -apply("abs", z)), apply("lt", z, 0)
        hazard = where(below, 1.0, tail / (1 - tail))
        return where(below, z - math.log(2), apply("log", 1 - tail)), hazard, hazard * hazard

    def standard_draws(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return rng.laplace(size=shape)

    def degrees(self, censored: int) -> float:
        return 2.0
