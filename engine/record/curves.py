"""Data and the members' curves, stored as arrays so that showing them needs no solver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from engine.arrays import Floats


@dataclass(frozen=True, eq=False)
class Curve:
    """One observable of one data set or prediction. A hidden state has no readings."""

    source: str  # the data set's or prediction's name
    kind: str  # "measured", "hidden", "prediction", "subject", or "check" for a percentile of subjects
    perturbation: str
    observable: str
    times: Floats
    bands: Floats  # [3, time]: the members' 5%, 50% and 95% points
    members: Floats  # [a few members, time]
    readings: Floats  # [3, reading]: time, value, and censoring (-1, 0 or 1)
    unit: str = ""
    time_unit: str = ""
    dose: str = ""  # if it is drawn against a dose, its name: the times are then its values
    variant: str = ""  # what sets it apart, where one observable is read in several ways, as on two gels
    # [3, reading]: the best fit's value, the residual in widths of the noise, and 1 for a slip.
    residuals: Floats = field(default_factory=lambda: np.empty((3, 0)))
    chi2: float = 0.0  # at the best fit, of all `count` readings that are no slips, drawn or not
    count: int = 0

    @property
    def value_label(self) -> str:
        return f"{self.observable} ({self.unit})" if self.unit else self.observable

    @property
    def time_label(self) -> str:
        return f"time ({self.time_unit})" if self.time_unit else "time"


_LABELS = ("source", "kind", "perturbation", "observable", "unit", "time_unit", "dose", "variant")
_NUMBERS = ("chi2", "count")
_ARRAYS = ("times", "bands", "members", "readings", "residuals")


def to_arrays(curves: Sequence[Curve]) -> dict[str, Any]:
    """A few long arrays, as an `.npz` file with thousands of short ones is slow to open."""
    packed: dict[str, Any] = {name: np.array([getattr(c, name) for c in curves], str) for name in _LABELS}
    packed |= {name: np.array([getattr(curve, name) for curve in curves]) for name in _NUMBERS}
    for name in _ARRAYS:
        parts = [getattr(curve, name) for curve in curves]
        packed[name] = np.concatenate(parts, axis=-1) if parts else np.empty(0)
        packed[f"{name}_ends"] = np.cumsum([part.shape[-1] for part in parts], dtype=np.int64)
    return packed


def from_arrays(packed: Mapping[str, Any]) -> list[Curve]:
    """Format 1 has none of the fields that have defaults."""
    fields = {name: packed[name].tolist() for name in (*_LABELS, *_NUMBERS) if name in packed}
    for name in (name for name in _ARRAYS if name in packed):
        fields[name] = np.split(packed[name], packed[f"{name}_ends"], axis=-1)[:-1]
    return [Curve(**dict(zip(fields, values, strict=True))) for values in zip(*fields.values(), strict=True)]
