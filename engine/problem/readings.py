"""A lab result as plain columns: what the journal keeps, free of any model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats

_TYPES = {"perturbation": str, "observable": str, "time": float, "value": float, "censored": np.int8}


class Account(TypedDict):
    """What was read, to show to the user. Plain JSON."""

    rows: int
    readings: int
    missing: int
    censored: int
    ignored: list[str]  # columns, or observables of a long table
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Readings:
    """One entry per reading, but not for missing ones. `censored` is -1 for "<value", 1 for ">value", else 0.

    Two results are equal if they hold the same readings, in any order and whatever their accounts.
    """

    perturbation: NDArray[np.str_]
    observable: NDArray[np.str_]
    time: Floats
    value: Floats
    censored: NDArray[np.int8]
    account: Account = field(default_factory=lambda: _empty_account())

    def __post_init__(self) -> None:
        for name, kind in _TYPES.items():
            object.__setattr__(self, name, np.asarray(getattr(self, name), kind))
        counted = {"readings": len(self), "censored": int(np.count_nonzero(self.censored))}
        object.__setattr__(self, "account", {**self.account, **counted})

    def __len__(self) -> int:
        return len(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Readings) and all(map(np.array_equal, self._sorted(), other._sorted()))

    def describe(self) -> str:
        """The account, in plain sentences."""
        account = self.account
        rows = f" in {account['rows']:,} row{'s' * (account['rows'] > 1)}" if account["rows"] else ""
        counts = f"{len(self):,} reading{'s' * (len(self) != 1)}{rows}"
        counts += f": {account['missing']:,} missing, {account['censored']:,} censored."
        ignored = [f"Ignored: {', '.join(account['ignored'])}."] if account["ignored"] else []
        return " ".join([counts, *ignored, *account["notes"]])

    def to_arrays(self) -> dict[str, Any]:
        """The columns, for an `.npz` file. The account is JSON, and is stored apart."""
        return {name: getattr(self, name) for name in _TYPES}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Readings:
        return cls(**{name: arrays[name] for name in _TYPES})

    def to_table(self) -> dict[str, list[Any]]:
        """A long table that reads back as this result."""
        signs = {-1: "<", 1: ">"}
        values = zip(self.value.tolist(), self.censored.tolist(), strict=True)
        table = {name: getattr(self, name).tolist() for name in ("perturbation", "observable", "time")}
        return table | {"value": [f"{signs[side]}{value!r}" if side else value for value, side in values]}

    def _sorted(self) -> list[NDArray[Any]]:
        columns = list(self.to_arrays().values())
        order = np.lexsort(columns)
        return [column[order] for column in columns]


def _empty_account() -> Account:
    return Account(rows=0, readings=0, missing=0, censored=0, ignored=[], notes=[])
