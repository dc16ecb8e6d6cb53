"""Numbers of at least 0 with an exponent of their own: in a long chain with drift, 2^100000 is ordinary."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints

_ZERO_EXPONENT = -(2**50)  # below that of any other number, so that a zero never sets a sum's scale
_BEYOND_FLOATS = 2000


@dataclass(frozen=True, eq=False)
class Wide:
    """The array `mantissas · 2^exponents`."""

    mantissas: Floats
    exponents: Ints

    @classmethod
    def of(cls, values: Floats, exponents: Ints | int = 0) -> Wide:
        mantissas, own = np.frexp(values)
        return cls(mantissas, np.where(mantissas == 0, _ZERO_EXPONENT, own.astype(np.int64) + exponents))

    @classmethod
    def joined(cls, parts: Sequence[Wide]) -> Wide:
        return cls(np.concatenate([p.mantissas for p in parts]), np.concatenate([p.exponents for p in parts]))

    def __getitem__(self, index: Any) -> Wide:
        return Wide(self.mantissas[index], self.exponents[index])

    def __setitem__(self, index: Any, other: Wide) -> None:
        self.mantissas[index], self.exponents[index] = other.mantissas, other.exponents

    def __add__(self, other: Wide) -> Wide:
        top = np.maximum(self.exponents, other.exponents)
        return Wide.of(self._over(top) + other._over(top), top)

    def __mul__(self, other: Wide) -> Wide:
        return Wide.of(self.mantissas * other.mantissas, self.exponents + other.exponents)

    def __truediv__(self, other: Wide) -> Wide:
        return Wide.of(self.mantissas / other.mantissas, self.exponents - other.exponents)

    def sums(self, groups: Ints, count: int) -> Wide:
        """The sum of each of `count` groups, where number k belongs to `groups[k]`."""
        top = np.full(count, _ZERO_EXPONENT)
        np.maximum.at(top, groups, self.exponents)
        return Wide.of(np.bincount(groups, self._over(top[groups]), count).astype(float), top)

    def floats(self) -> Floats:
        """Rounded to 0 or to infinity where floats end."""
        with np.errstate(over="ignore"):
            return self._over(0)

    def log10(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log10(self.mantissas) + self.exponents * np.log10(2)

    def _over(self, exponents: Ints | int) -> Floats:
        shifts = np.clip(self.exponents - exponents, -_BEYOND_FLOATS, _BEYOND_FLOATS)
        return np.ldexp(self.mantissas, shifts.astype(np.int32))
