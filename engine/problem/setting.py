"""What a menu entry leaves for the search to choose."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from engine.arrays import Floats

TIMES = "times"  # the name of the chosen sampling times among an experiment's settings
Value = float | Sequence[float]
Values = Mapping[str, Value]

_LOG_RATIO = 30  # a range wider than this factor is one of magnitudes, and is searched in the logarithm


@dataclass(frozen=True)
class Setting:
    """`size` numbers, each in the bounds: any, or `lower` plus whole `step`s, or one of `values`.

    A "profile" has one from each time of `at` on. A "series" has the doses that one purchase reads, and
    "times" its sampling times, which are at least `spacing` apart. Both are kept in ascending order.
    """

    name: str
    kind: Literal["number", "profile", "series", "times"]
    lower: float
    upper: float
    step: float = 0.0
    values: tuple[float, ...] = ()
    size: int = 1
    at: tuple[float, ...] = ()
    spacing: float = 0.0

    @property
    def is_log(self) -> bool:
        return self.kind != "times" and self.lower > 0 and self.upper > _LOG_RATIO * self.lower

    def nearest(self, numbers: Floats) -> Floats:
        """The allowed values that are closest to these."""
        if self.values:
            listed = np.array(self.values)
            return listed[np.searchsorted((listed[:-1] + listed[1:]) / 2, numbers)]
        if not self.step:
            return np.clip(numbers, self.lower, self.upper)
        most = math.floor((self.upper - self.lower) / self.step + 1e-9)
        return self.lower + self.step * np.clip(np.rint((numbers - self.lower) / self.step), 0, most)

    @property
    def placeholder(self) -> Value:
        """An allowed value, to stand in a family's protocol until one is chosen."""
        if self.kind == "number" or self.kind == "profile":
            middle = tidy(float(self.nearest(np.array((self.lower + self.upper) / 2))))
            return middle if self.kind == "number" else (middle,) * self.size
        return tuple(map(tidy, self.nearest(np.linspace(self.lower, self.upper, self.size))))


def tidy(number: float) -> float:
    """Without the last bits that arithmetic leaves: 0.1 + 0.2 is 0.3."""
    return float(f"{number:.12g}") + 0.0


def input_names(name: str, size: int) -> list[str]:
    """What a profile's values are called among a protocol's inputs."""
    return [f"{name}[{index}]" for index in range(size)]


def as_inputs(values: Values) -> dict[str, float]:
    inputs: dict[str, float] = {}
    for name, value in values.items():
        if isinstance(value, Sequence):
            inputs |= dict(zip(input_names(name, len(value)), map(float, value), strict=True))
        else:
            inputs[name] = float(value)
    return inputs
