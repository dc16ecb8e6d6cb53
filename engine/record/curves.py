"""Data and the members' curves, stored as arrays so that showing them needs no solver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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

    @property
    def value_label(self) -> str:
        return f"{self.observable} ({self.unit})" if self.unit else self.observable

    @property
    def time_label(self) -> str:
        return f"time ({self.time_unit})" if self.time_unit else "time"


_LABELS = ("source", "kind", "perturbation", "observable")
_ARRAYS = ("times", "bands", "members", "readings")
_UNITS = ("unit", "time_unit", "dose")


def to_arrays(curves: Sequence[Curve]) -> dict[str, Any]:
    """A few long arrays, as an `.npz` file with thousands of short ones is slow to open."""
    packed: dict[str, Any] = {
        label: np.array([getattr(c, label) for c in curves], str) for label in (*_LABELS, *_UNITS)
    }
    for name in _ARRAYS:
        parts = [getattr(curve, name) for curve in curves]
        packed[name] = np.concatenate(parts, axis=-1) if parts else np.empty(0)
        packed[f"{name}_ends"] = np.cumsum([part.shape[-1] for part in parts], dtype=np.int64)
    return packed


def from_arrays(packed: Mapping[str, Any]) -> list[Curve]:
    labels = [packed[label].tolist() for label in _LABELS]
    arrays = [np.split(packed[name], packed[f"{name}_ends"], axis=-1)[:-1] for name in _ARRAYS]
    units = [packed[name].tolist() for name in _UNITS if name in packed]  # format 1 has none
    return [Curve(*values) for values in zip(*labels, *arrays, *units, strict=True)]
