"""The kinds of value that a campaign file holds: numbers, names, formulas and grids of times."""

import math
from collections import Counter
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from engine import limits
from engine.decimals import time_grid
from engine.errors import nearest

T = TypeVar("T")


class Section(BaseModel):
    """A table of the file. Nothing in it is coerced or passed over."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _know_every_key(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                hint = nearest(key, cls.model_fields) or f" The keys are {', '.join(cls.model_fields)}."
                raise ValueError(f"unknown key {key!r}.{hint}")
        return table

    def refuse_with(self, key: str, others: str, reason: str) -> None:
        """Refuses any of the space-separated keys `others` where `key` is given too."""
        for other in others.split():
            if {key, other} <= self.model_fields_set:
                raise ValueError(f"'{other}' cannot go with '{key}': {reason}.")

    def require_price(self, other_price: str) -> None:
        if self.model_fields_set.isdisjoint({"price", other_price}):
            raise ValueError("the key 'price' is missing.")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _distinct(values: list[T]) -> list[T]:
    seen: set[T] = set()
    for value in values:
        if value in seen:
            raise ValueError(f"{value!r} is listed twice.")
        seen.add(value)
    return values


def _name(name: str) -> str:
    if not name or name != name.strip() or not name.isprintable() or "@" in name:
        raise ValueError(
            f"{name!r} cannot be a name. A name is printable text with no space at either end, and "
            "has no @, which marks what was chosen in an experiment's id."
        )
    return name


def _number_or_formula(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError("should be a number, or a formula in quotes.")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"should be a finite number, not {value}.")
    return value


def _not_negative(value: float | str) -> float | str:
    if not isinstance(value, str) and value < 0:
        raise ValueError(f"should be at least 0, not {value:g}.")
    return value


Amount = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Name = Annotated[str, AfterValidator(_name)]
OneOrMany = Annotated[list[T], BeforeValidator(_listed)]
Names = Annotated[list[str], Field(min_length=1), BeforeValidator(_listed), AfterValidator(_distinct)]
Formula = Annotated[float | str, BeforeValidator(_number_or_formula)]
Level = Annotated[Formula, AfterValidator(_not_negative)]


class TimeGrid(Section):
    start: Amount = 0.0
    stop: Amount
    step: Positive


def _spelled_out(times: Any, file: ValidationInfo) -> Any:
    if not isinstance(times, dict):
        return _listed(times)
    # A short file can ask for many long grids, so the context counts the times of all of them.
    so_far: Counter[str] = Counter() if file.context is None else file.context
    if so_far["times"] > limits.TIME_POINTS:
        raise ValueError(f"the file's grids together pass the limit of {limits.TIME_POINTS:,} times.")
    grid = time_grid(**TimeGrid.model_validate(times).model_dump())
    so_far["times"] += len(grid)
    return grid


Times = Annotated[
    list[Annotated[float, Field(ge=0, allow_inf_nan=True)]],  # inf is the steady state
    Field(min_length=1, max_length=limits.TIME_POINTS, fail_fast=True),
    BeforeValidator(_spelled_out),
    AfterValidator(sorted),
]
DistinctTimes = Annotated[Times, AfterValidator(_distinct)]


def _finite(times: list[float]) -> list[float]:
    if math.inf in times:
        raise ValueError("nothing can be done at the time inf. To start at rest, use 'preequilibrate'.")
    return times


FiniteTimes = Annotated[DistinctTimes, AfterValidator(_finite)]
