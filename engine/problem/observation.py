"""Readings: what is measured, how noisy it is, and the values that came back."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints
from engine.model.expr import ZERO, Expr
from engine.model.protocol import Protocol


@dataclass(frozen=True)
class Noise:
    """How a reading scatters around the model's value x, on `scale`.

    "normal" and "laplace" have the width sqrt(absolute² + (relative · x)²). "count" is one cell of a
    multinomial count of `individuals`, with probability x: the series of a result, at one time, cover all
    cells. "exact" reveals an unknown, and the series' formula is that unknown's symbol.
    """

    distribution: Literal["normal", "laplace", "count", "exact"] = "normal"
    scale: Literal["linear", "log", "log10"] = "linear"
    absolute: Expr = ZERO
    relative: Expr = ZERO
    floor: float | None = None
    individuals: int = 0


@dataclass(frozen=True, eq=False)
class Series:
    """One observable under one protocol. A repeated time is a replicate; inf is the steady state."""

    perturbation: str
    protocol: Protocol
    observable: str
    formula: Expr
    noise: Noise
    times: Floats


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
