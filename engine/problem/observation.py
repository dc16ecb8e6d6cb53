"""Readings: what is measured, how noisy it is, and the values that came back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints
from engine.model.expr import ZERO, Expr
from engine.model.protocol import Protocol
from engine.noise.binomial import Binomial
from engine.noise.kind import Kind
from engine.noise.laplace import Laplace
from engine.noise.multinomial import Multinomial
from engine.noise.negative_binomial import NegativeBinomial
from engine.noise.normal import Normal
from engine.noise.poisson import Poisson
from engine.record.reports import Ruling

Distribution = Literal["normal", "laplace", "poisson", "negative_binomial", "binomial", "count", "exact"]


@dataclass(frozen=True)
class Noise:
    """How a reading scatters around the model's value x, on `scale`.

    "normal" and "laplace" have the width sqrt(absolute² + (relative · x)²). "poisson" is a count with mean
    x, and "negative_binomial" one whose variance is x + (relative · x)². "binomial" is the successes among
    `individuals`. "count" is one cell of a multinomial count of `individuals`, with probability x: the series
    of a result, at one time, cover all cells. "exact" reveals an unknown, and the series' formula is that
    unknown's symbol.
    """

    distribution: Distribution = "normal"
    scale: Literal["linear", "log", "log10"] = "linear"
    absolute: Expr = ZERO
    relative: Expr = ZERO
    floor: float | None = None
    individuals: int = 0

    @cached_property
    def kind(self) -> Kind:
        """Its mathematics. An exact reading has none but that of Gaussian noise with no width."""
        match self.distribution:
            case "normal" | "exact":
                return Normal(self.scale, self.floor)
            case "laplace":
                return Laplace(self.scale, self.floor)
            case "poisson":
                return Poisson()
            case "negative_binomial":
                return NegativeBinomial()
            case "binomial":
                return Binomial(self.individuals)
            case "count":
                return Multinomial(self.individuals)


@dataclass(frozen=True, eq=False)
class Series:
    """One observable under one protocol. A repeated time is a replicate; inf is the steady state.

    `conditions` are the values that were given on top of the perturbation: settings, or a dose of a series.
    """

    perturbation: str
    protocol: Protocol
    observable: str
    formula: Expr
    noise: Noise
    times: Floats
    conditions: Mapping[str, float | tuple[float, ...]] = field(default_factory=dict)
    subjects: int = 1  # of an experiment: how many new ones are read
    subject: str = ""  # of a result: the id of the one that was read
    is_followed: bool = False  # whether `subject` names one of an earlier result


@dataclass(frozen=True, eq=False)
class Measured:
    """A value for each time of a series.

    `censored` is -1 where the reading is only known to be at most its value (so also at or under the
    noise's floor), 1 where it is at least its value, and otherwise 0. Each value is the mean of `mean_of`
    readings; with None, of one.
    """

    series: Series
    values: Floats
    censored: NDArray[np.int8]
    mean_of: Ints | None = None


@dataclass(frozen=True, eq=False)
class DataSet:
    """One result. Its name is unique in a campaign, and names its own copy of each per-result unknown."""

    name: str
    measured: tuple[Measured, ...]
    rulings: tuple[Ruling, ...] = ()
    caveats: str = ""  # what was left out of its file, converted or assumed
    units: Mapping[str, str] = field(default_factory=dict)  # as in `readings.Account`
