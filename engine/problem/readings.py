"""A lab result as plain columns: what the journal keeps, free of any model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Bools, Floats, Ints

_TYPES = {
    "perturbation": str,
    "observable": str,
    "time": float,
    "value": float,
    "censored": np.int8,
    "subject": str,
    "mean_of": np.int64,
}
_DEFAULTS = {"subject": "", "mean_of": 1}
_LISTED = 20
_CONDITION = "condition:"  # starts the stored name of a condition's column


class Account(TypedDict):
    """What was read, to show to the user. Plain JSON."""

    rows: int
    readings: int
    missing: int
    censored: int
    floored: int  # at or under the noise's floor
    ignored: list[str]  # the columns, rows, blocks and wells that were left out
    notes: list[str]
    shape: str  # the same for files with the same headings
    units: dict[str, str]  # that the values are now in, by name and of "time", where the file named one


@dataclass(frozen=True, eq=False)
class Readings:
    """One entry per reading, but not for missing ones. `censored` is -1 for "<value", 1 for ">value", else 0.

    `conditions` has, by name, the value that a dose, a temperature or another setting had for each reading:
    NaN where it is not given. `subject` is who was measured, or "". A value is the mean of `mean_of`
    readings. These three may be left out.

    Two results are equal if they hold the same readings, in any order and whatever their accounts.
    """

    perturbation: NDArray[np.str_]
    observable: NDArray[np.str_]
    time: Floats
    value: Floats
    censored: NDArray[np.int8]
    account: Account = field(default_factory=lambda: _empty_account())
    conditions: Mapping[str, Floats] = field(default_factory=dict)
    subject: NDArray[np.str_] = field(default_factory=lambda: np.array(""))
    mean_of: Ints = field(default_factory=lambda: np.array(1))

    def __post_init__(self) -> None:
        shape = np.shape(self.value)
        for name, kind in _TYPES.items():
            object.__setattr__(self, name, np.broadcast_to(np.asarray(getattr(self, name), kind), shape))
        conditions = {name: np.asarray(self.conditions[name], float) for name in sorted(self.conditions)}
        given = {name: column for name, column in conditions.items() if not np.isnan(column).all()}
        object.__setattr__(self, "conditions", given)
        counted = {"readings": len(self), "censored": int(np.count_nonzero(self.censored))}
        object.__setattr__(self, "account", {**self.account, **counted})

    def __len__(self) -> int:
        return len(self.value)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Readings):
            return False
        own, others = self._sorted(), other._sorted()
        return own.keys() == others.keys() and all(
            np.array_equal(own[name], others[name], equal_nan=name.startswith(_CONDITION)) for name in own
        )

    def select(self, where: Bools | Ints) -> Readings:
        """Some of the readings, with the same account."""
        chosen = Readings.from_arrays({name: column[where] for name, column in self.to_arrays().items()})
        return replace(chosen, account=self.account)

    def describe(self) -> str:
        """The account, in plain sentences."""
        account = self.account
        rows = f" in {account['rows']:,} row{'s' * (account['rows'] > 1)}" if account["rows"] else ""
        counts = f"{len(self):,} reading{'s' * (len(self) != 1)}{rows}"
        counts += f": {account['missing']:,} missing, {account['censored']:,} censored."
        if account["floored"]:
            counts += (
                f" Those at or under the noise's floor count as censored there ({account['floored']:,})."
            )
        return f"{counts} {self.caveats()}".strip()

    def caveats(self) -> str:
        """What was left out, converted or assumed."""
        ignored = self.account["ignored"]
        shown = [*ignored[:_LISTED], *([f"{len(ignored) - _LISTED:,} more"] if ignored[_LISTED:] else [])]
        return " ".join([*([f"Left out: {'; '.join(shown)}."] if shown else []), *self.account["notes"]])

    def to_arrays(self) -> dict[str, Any]:
        """The columns that say something, for an `.npz` file. The account is JSON, and is stored apart."""
        columns = {name: getattr(self, name) for name in _TYPES}
        for name, default in _DEFAULTS.items():
            if (columns[name] == default).all():
                del columns[name]
        return columns | {_CONDITION + name: column for name, column in self.conditions.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Readings:
        conditions = {
            name.removeprefix(_CONDITION): arrays[name] for name in arrays if name.startswith(_CONDITION)
        }
        return cls(**{name: arrays[name] for name in _TYPES if name in arrays}, conditions=conditions)

    def to_table(self) -> dict[str, list[Any]]:
        """A long table that reads back as this result."""
        signs = {-1: "<", 1: ">"}
        values = zip(self.value.tolist(), self.censored.tolist(), strict=True)
        table = {name: getattr(self, name).tolist() for name in ("perturbation", "observable", "time")}
        table["value"] = [f"{signs[side]}{value!r}" if side else value for value, side in values]
        if (self.subject != "").any():
            table["subject"] = self.subject.tolist()
        if (self.mean_of != 1).any():
            table["n"] = self.mean_of.tolist()
        return table | {name: column.tolist() for name, column in self.conditions.items()}

    def _sorted(self) -> dict[str, NDArray[Any]]:
        columns = self.to_arrays()
        order = np.lexsort(list(columns.values()))
        return {name: column[order] for name, column in columns.items()}


def _empty_account() -> Account:
    return Account(
        rows=0, readings=0, missing=0, censored=0, floored=0, ignored=[], notes=[], shape="", units={}
    )
