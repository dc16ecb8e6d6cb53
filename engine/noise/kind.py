"""What every kind of noise can do, for fitting, design and the simulated lab alike.

A kind states one reading's likelihood once, as formulas. The fit compiles them into its kernels, and the
methods here evaluate them on arrays.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.model.expr import ZERO, Expr, symbol

MODEL = symbol("@model")
ABSOLUTE, RELATIVE = symbol("@absolute"), symbol("@relative")
READING = symbol("@reading")  # as `Kind.transform` gives it
# The stated width of the noise over the width that counts: 1 as stated, and 0 for a reading that is left out.
TRUST = symbol("@trust")
INPUTS = (MODEL, ABSOLUTE, RELATIVE, READING, TRUST)


class Expected(NamedTuple):
    """What the model says of some readings: its values, and the noise's levels. The arrays broadcast."""

    values: Floats
    absolute: Floats | float = 0.0
    relative: Floats | float = 0.0
    trust: Floats | float = 1.0


@dataclass(frozen=True)
class Terms:
    """One reading's share of the likelihood.

    `cost` is the negative log-likelihood less `Kind.constant`. `error` is its twin that is 0 for a perfect
    fit, like χ², and `residual` is the signed distance from the model in noise widths.

    The slopes are the cost's derivatives by the model's value and by the noise's width. The roots are the
    square roots of its curvatures in those two directions.
    """

    cost: Expr
    error: Expr
    residual: Expr
    model_slope: Expr
    model_root: Expr
    width_slope: Expr = ZERO
    width_root: Expr = ZERO
    normaliser: Expr = ZERO  # the cost less half the error
    normaliser_slope: Expr = ZERO  # by the width


class Kind(ABC):
    """Kinds are values: equal ones share their compiled code."""

    is_count: ClassVar[bool] = False
    is_joint: ClassVar[bool] = False  # whether readings at one time are drawn together, along the first axis
    can_drift: ClassVar[bool] = False  # whether its residuals may be serially correlated
    # The derivatives of the width by the model's value, by the absolute level and by the relative one.
    width_gradient: ClassVar[tuple[Expr, Expr, Expr]] = (ZERO, ZERO, ZERO)

    @abstractmethod
    def terms(self, censored: int) -> Terms:
        """`censored` is -1 if the reading is an upper limit, 1 if it is a lower one, and otherwise 0."""

    @abstractmethod
    def constant(self, readings: Floats) -> Floats:
        """What the cost of uncensored readings leaves out of their negative log-density."""

    @abstractmethod
    def draw(self, expected: Expected, rng: np.random.Generator) -> Floats:
        """Readings as the lab would report them. NaN is a missing one."""

    @abstractmethod
    def moments(self, expected: Expected) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of a reading, to first order and without any floor."""

    def expected_terms(self) -> Terms:
        """Their roots are those of the Fisher information of a reading not yet made."""
        return self.terms(0)

    def rough_terms(self, censored: int) -> Terms:
        """A stand-in for the likelihood with fewer false optima, for the first steps of a search."""
        return self.terms(censored)

    def transform(self, readings: Floats) -> Floats:
        """Readings on the scale of the noise."""
        return readings

    def degrees(self, censored: int) -> float:
        """A reading's error is about χ² with so many degrees of freedom."""
        return 1.0

    def log_density(self, readings: Floats, expected: Expected, censored: int = 0) -> Floats:
        cost = self._evaluate(self.terms(censored).cost, readings, expected)
        return -cost if censored else np.log(expected.trust) - cost - self.constant(readings)

    def residual(self, readings: Floats, expected: Expected) -> Floats:
        return self._evaluate(self.terms(0).residual, readings, expected)

    def information(self, expected: Expected) -> Floats:
        """The Fisher information of one reading about the model's value."""
        terms = self.expected_terms()
        information = terms.model_root**2 + (terms.width_root * self.width_gradient[0]) ** 2
        return self._evaluate(information, np.ones(1), expected)

    def log_likelihoods(self, results: Floats, expected: Expected) -> Floats:
        """[result, particle], for results [result, reading] and expectations [particle, reading]."""
        columns = [np.ascontiguousarray(each.T) for each in np.broadcast_arrays(*expected)]
        total = np.zeros((len(results), len(expected.values)))
        for k, readings in enumerate(results.T):
            read = ~np.isnan(readings)
            total[read] += self._log_chance(readings[read, None], Expected(*(each[k] for each in columns)))
        return total

    def _log_chance(self, drawn: Floats, expected: Expected) -> Floats:
        """The log-density of what `draw` gives."""
        return self.log_density(drawn, expected)

    def _evaluate(self, formula: Expr, readings: Floats, expected: Expected) -> Floats:
        values, absolute, relative, trust = expected
        return compiled(formula)(values, absolute, relative, self.transform(readings), trust)[0]


@cache
def compiled(*formulas: Expr, inputs: tuple[Expr, ...] = INPUTS) -> Callable[..., Floats]:
    """A function of one array for each input, which gives [formula, *their shape]."""
    from engine.kernel.formulas import compile_elementwise  # slow to import, and a campaign loads without it

    return compile_elementwise(formulas, [each.name for each in inputs])
