"""Where values fall along a linear or logarithmic axis, and which of them get a label."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from edentui.terminal.text import number
from engine.arrays import Floats

_LARGEST = 1e300  # beyond it, the span of an axis overflows


def _on_scale(values: ArrayLike, log: bool) -> Floats:
    """NaN for what the axis cannot show."""
    scaled = np.asarray(values, dtype=float)
    if log:
        scaled = np.log10(np.where(scaled > 0, scaled, np.nan))
    return np.where(np.abs(scaled) < _LARGEST, scaled, np.nan)


@dataclass(frozen=True)
class Axis:
    """`low` and `high` are on the axis's own scale: logarithms, if it is logarithmic."""

    low: float
    high: float
    log: bool = False
    whole: bool = False  # label whole numbers only

    @classmethod
    def around(cls, values: ArrayLike, log: bool = False, whole: bool = False) -> "Axis":
        scaled = _on_scale(values, log)
        scaled = scaled[~np.isnan(scaled)]
        low, high = (float(scaled.min()), float(scaled.max())) if scaled.size else (0.0, 1.0)
        if high - low <= max(1e-9 * abs(high), 1 / _LARGEST):
            margin = 1.0 if log or whole or abs(high) < 1e-200 else abs(high) / 2
            low, high = (low if whole else low - margin), high + margin
        return cls(low, high, log, whole)

    def share(self, values: ArrayLike) -> Floats:
        """0 at the low end and 1 at the high end."""
        return (_on_scale(values, self.log) - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Up to `most` round values, each as its share of the axis and its label."""
        most = max(most, 2)
        values = self._log_ticks(most) if self.log else _round_values(self.low, self.high, most, self.whole)
        shares = self.share(values)
        for digits in range(4, 16):
            labels = [number(value, digits) for value in values]
            if np.allclose(self.share([float(label) for label in labels]), shares, rtol=0, atol=0.005):
                break
        ticks = zip(np.clip(shares, 0, 1).tolist(), labels, strict=True)
        return [(share, label) for share, label in ticks if not math.isnan(share)]

    def _log_ticks(self, most: int) -> list[float]:
        decades = range(math.floor(self.low), min(math.ceil(self.high), 308) + 1)
        for multiples in ((1, 2, 5), (1, 3), (1,)):
            ticks = [
                multiple * 10.0**decade
                for decade in decades
                for multiple in multiples
                if self.low - 1e-9 <= decade + math.log10(multiple) <= self.high + 1e-9
            ]
            if len(ticks) <= most:
                break
        if len(ticks) < 2:
            return _round_values(10**self.low, 10**self.high, most, whole=False)
        return ticks[:: math.ceil(len(ticks) / most)]


def _round_values(low: float, high: float, most: int, whole: bool) -> list[float]:
    """The multiples of the smallest round step that gives few enough of them; the ends, if that is one."""
    least = max((high - low) / most, 1.0 if whole else 1 / _LARGEST)
    unit = 10.0 ** math.floor(math.log10(least))
    for step in (unit, 2 * unit, 5 * unit, 10 * unit, 20 * unit):
        multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        if len(multiples) <= most:
            break
    return [multiple * step for multiple in multiples] if len(multiples) > 1 else [low, high]
