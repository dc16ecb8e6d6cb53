"""Noise that is added to the model's value, or to its logarithm, with a width that the campaign states."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from engine.arrays import Floats
from engine.model.expr import ONE, ZERO, Expr, apply, number, where
from engine.noise.kind import ABSOLUTE, MODEL, READING, RELATIVE, TRUST, Expected, Kind, Terms

LOG_FACTORS = {"log": 1.0, "log10": 1 / math.log(10)}
TINY = 1e-100  # stands for 0 where a logarithm or a quotient needs something positive
_FAR = 8  # widths beyond which a floor hides all, or nothing

WIDTH = apply("sqrt", ABSOLUTE * ABSOLUTE + (RELATIVE * MODEL) * (RELATIVE * MODEL) + TINY**2)
_COUNTS = apply("lt", 0, TRUST)


@dataclass(frozen=True)
class LocationScale(Kind):
    """reading = x + width · z on `scale`, where the width is sqrt(absolute² + (relative · x)²).

    A subclass gives the distribution of z. A reading under `floor` is reported as the floor.
    """

    scale: str = "linear"
    floor: float | None = None

    width_gradient = (RELATIVE * RELATIVE * MODEL / WIDTH, ABSOLUTE / WIDTH, RELATIVE * MODEL * MODEL / WIDTH)
    standard_deviation: ClassVar[float]  # of z
    normaliser: ClassVar[float]  # the negative log-density of z at 0
    width_information: ClassVar[float]  # the Fisher information about the width's logarithm

    @abstractmethod
    def standard_terms(self, z: Expr) -> Terms:
        """The terms for a width of 1, with the width's slope and root by its logarithm."""

    @abstractmethod
    def log_cdf(self, z: Expr) -> tuple[Expr, Expr, Expr]:
        """The log-probability of noise under z, its derivative, and its curvature."""

    @abstractmethod
    def standard_draws(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats: ...

    def terms(self, censored: int) -> Terms:
        z = TRUST * (READING - self._mean()[0]) / WIDTH
        if censored:
            return self._scaled(self._censored_terms(z, censored))
        return self._scaled(self.standard_terms(z), normalised=True)

    def expected_terms(self) -> Terms:
        roots = ONE, number(math.sqrt(self.width_information))
        if self.floor is not None:
            z = TRUST * (float(self.transform(np.array(self.floor))) - self._mean()[0]) / WIDTH
            log_hidden, _, curvature = self.log_cdf(apply("max", apply("min", z, _FAR), -_FAR))
            hidden = apply("exp", log_hidden)
            kept = 1 - hidden + hidden * curvature, self.width_information * (1 - hidden)
            roots = apply("sqrt", apply("abs", kept[0])), apply("sqrt", apply("abs", kept[1]))
        return self._scaled(Terms(ZERO, ZERO, ZERO, ZERO, roots[0], ZERO, roots[1]))

    def rough_terms(self, censored: int) -> Terms:
        """Least squares on asinh-transformed values, where no reading can outweigh the rest by its size."""
        if self.scale == "linear":
            z = (_asinh(READING * RELATIVE / ABSOLUTE) - _asinh(MODEL * RELATIVE / ABSOLUTE)) / RELATIVE
            root = TRUST / WIDTH
        else:
            mean, slope = self._mean()
            z, root = (READING - mean) / ABSOLUTE, TRUST * slope / ABSOLUTE
        z = TRUST * (where(apply("lt", censored * z, 0), 0.0, z) if censored else z)
        return Terms(0.5 * z * z, z * z, z, -z * root, root)

    def transform(self, readings: Floats) -> Floats:
        if self.scale == "linear":
            return readings
        return LOG_FACTORS[self.scale] * np.log(np.maximum(readings, 1e-300))

    def constant(self, readings: Floats) -> Floats:
        if self.scale == "linear":
            return np.full(np.shape(readings), self.normaliser)
        return self.normaliser + np.log(readings / LOG_FACTORS[self.scale])

    def degrees(self, censored: int) -> float:
        return 2.0 if censored else 1.0

    def draw(self, expected: Expected, rng: np.random.Generator) -> Floats:
        """NaN where log-normal noise meets a value that is not positive."""
        values = expected.values
        scatter = self.standard_draws(rng, np.broadcast(*expected).shape) * self.width(expected)
        linear = self.scale == "linear"
        readings = values + scatter if linear else values * np.exp(scatter / LOG_FACTORS[self.scale])
        if self.floor is not None:
            return np.maximum(readings, self.floor)
        return readings if linear else np.where(readings > 0, readings, np.nan)

    def moments(self, expected: Expected) -> tuple[Floats, Floats]:
        slope = 1.0 if self.scale == "linear" else np.abs(expected.values) / LOG_FACTORS[self.scale]
        return expected.values, self.standard_deviation * self.width(expected) * slope

    def width(self, expected: Expected) -> Floats:
        with np.errstate(invalid="ignore"):  # as np.hypot, which takes five times as long
            stated = np.abs(expected.absolute + 1j * (expected.relative * expected.values))
        return np.maximum(stated, TINY) / expected.trust

    def _log_chance(self, drawn: Floats, expected: Expected) -> Floats:
        density = self.log_density(drawn, expected)
        if self.floor is None:
            return density
        return np.where(drawn <= self.floor, self.log_density(np.array([self.floor]), expected, -1), density)

    def _mean(self) -> tuple[Expr, Expr]:
        """The model's value on the noise's scale, and its derivative."""
        if self.scale == "linear":
            return MODEL, ONE
        factor, vanishes = LOG_FACTORS[self.scale], apply("lt", MODEL, TINY)
        positive = where(vanishes, TINY, MODEL)
        return factor * apply("log", positive), where(vanishes, 0.0, factor / positive)

    def _censored_terms(self, z: Expr, censored: int) -> Terms:
        margin = -censored * z
        log_chance, hazard, curvature = self.log_cdf(margin)
        root = apply("sqrt", apply("min", apply("abs", curvature), 1))
        cost, beyond = -log_chance * _COUNTS, where(apply("lt", margin, 0), z, 0.0)
        return Terms(cost, 2 * cost, beyond, -censored * hazard, root, hazard * margin, root * margin)

    def _scaled(self, standard: Terms, normalised: bool = False) -> Terms:
        """From a width of 1 to the real one, by the chain rule."""
        per_model, per_width = TRUST * self._mean()[1] / WIDTH, _COUNTS / WIDTH
        normaliser = _COUNTS * apply("log", WIDTH) if normalised else ZERO
        return Terms(
            standard.cost + normaliser,
            standard.error,
            standard.residual,
            standard.model_slope * per_model,
            standard.model_root * per_model,
            standard.width_slope * per_width,
            standard.width_root * per_width,
            normaliser,
            per_width if normalised else ZERO,
        )


def _asinh(x: Expr) -> Expr:
    # Written out, because `log` is vectorised and `asinh` is not.
    size = apply("log", apply("abs", x) + apply("sqrt", x * x + 1))
    return where(apply("lt", x, 0), -size, size)
