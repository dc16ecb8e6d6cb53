"""The keys of `vary`, `series`, a window of times and [constraints]."""

# ruff: noqa: RUF012 (pydantic copies each default)

import math
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from engine import limits
from engine.problem.schema.values import Amount, Count, FiniteTimes, Positive, Section

DEFAULT_RISK = 0.05
Numbers = Annotated[list[float], Field(min_length=1, max_length=limits.SETTING_VALUES)]


class RangeSpec(Section):
    bounds: Annotated[list[float], Field(min_length=2, max_length=2)] = []
    step: Positive | None = None
    values: Annotated[Numbers, AfterValidator(lambda values: sorted(set(values)))] = []

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        self.refuse_with("values", "bounds step", "the list already says what is allowed")
        if not (self.bounds or self.values):
            raise ValueError("give 'bounds', or a list of 'values'.")
        if self.bounds and not self.bounds[0] < self.bounds[1]:
            raise ValueError("'bounds' are a lower and then a higher number.")
        if self.step and self.step > (self.bounds[1] - self.bounds[0]) * (1 + 1e-9):
            raise ValueError("'step' is wider than the 'bounds'.")
        return self


class VarySpec(RangeSpec):
    at: FiniteTimes = []

    @model_validator(mode="before")
    @classmethod
    def _has_ascending_times(cls, table: Any) -> Any:
        """Sorted in silence, they would no longer match the order of a profile's values."""
        times = table.get("at") if isinstance(table, dict) else None
        is_numbers = isinstance(times, list) and all(isinstance(time, int | float) for time in times)
        if is_numbers and times != sorted(times or ()):
            raise ValueError("the times in 'at' must be in ascending order.")
        return table


class SeriesSpec(RangeSpec):
    """A plain list is read whole. With `choose`, the search picks so many doses from the range."""

    choose: Count | None = None

    @model_validator(mode="after")
    def _says_how_many(self) -> Self:
        if self.bounds and not self.choose:
            raise ValueError("say how many doses the search picks within the 'bounds', as in choose = 6.")
        return self


def _as_series(value: Any) -> Any:
    if isinstance(value, list) and len(set(map(repr, value))) < len(value):
        raise ValueError("a dose is listed twice. Use 'replicates' to read each more than once.")
    return {"values": value} if isinstance(value, list) else value


SeriesSpecs = dict[str, Annotated[SeriesSpec, BeforeValidator(_as_series)]]


def _number_or_list(value: Any) -> Any:
    for each in value if isinstance(value, list) and value else [value]:
        if isinstance(each, bool) or not isinstance(each, int | float) or not math.isfinite(each):
            raise ValueError("should be a finite number, or for a profile a list of them.")
    return value


SetValues = dict[str, Annotated[float | list[float], BeforeValidator(_number_or_list)]]
FormulasOrProfiles = dict[
    str, Annotated[Any, BeforeValidator(lambda v: v if isinstance(v, str) else _number_or_list(v))]
]


class StepTimes(Section):
    """A step's `at`, which may mix numbers and formulas."""

    numbers: FiniteTimes = []
    formulas: list[str] = []


def _as_step_times(value: Any) -> Any:
    listed = value if isinstance(value, list) else [value]
    formulas = [each for each in listed if isinstance(each, str)]
    if not formulas:
        return {"numbers": value}
    numbers = [each for each in listed if not isinstance(each, str)]
    return {"formulas": formulas} | ({"numbers": numbers} if numbers else {})


At = Annotated[StepTimes, BeforeValidator(_as_step_times)]


class Window(Section):
    start: Amount = 0.0
    stop: Amount

    @model_validator(mode="after")
    def _is_open(self) -> Self:
        if self.stop <= self.start:
            raise ValueError(f"'stop' ({self.stop:g}) is not after 'start' ({self.start:g}).")
        return self


class ConstraintSpec(Section):
    """Without `holds` it gives the risk of one of the model's own constraints."""

    holds: str | None = None
    risk: Annotated[float, Field(ge=0, lt=1)] = DEFAULT_RISK
    until: Amount | None = None


def _as_constraint(value: Any) -> Any:
    return {"holds": value} if isinstance(value, str) else value


ConstraintSpecs = dict[str, Annotated[ConstraintSpec, BeforeValidator(_as_constraint)]]
