"""The keys of [parameters]."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from engine.problem.schema.values import (
    Positive,
    Section,
)

Bounds = Annotated[list[Annotated[float, Field(allow_inf_nan=True)]], Field(min_length=2, max_length=2)]


def _as_spread(value: Any) -> "float | ParameterSpec":
    if isinstance(value, dict):
        prior = ParameterSpec.model_validate(value)
        if prior.per or prior.between or (prior.bounds and prior.bounds[0] < 0):
            raise ValueError(
                "a spread's prior is 'bounds' that are not negative, or 'median' and 'log10_sd'."
            )
        return prior
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < float("inf"):
        raise ValueError("should be a positive number, or a prior such as { bounds = [0.01, 1] }.")
    return float(value)


class ParameterSpec(Section):
    bounds: Bounds | None = None
    median: Positive | None = None
    log10_sd: Annotated[float, Field(gt=0, le=10)] | None = None
    per: Literal["result"] | None = None
    between: Literal["subject", "result"] | None = None
    value: float | None = None
    sd: Annotated["float | ParameterSpec | None", PlainValidator(_as_spread)] = None

    @model_validator(mode="after")
    def _varies_in_one_way(self) -> Self:
        self.refuse_with("between", "per", "'per' is variation with no typical value and no spread")
        self.refuse_with("value", "bounds median log10_sd", "it is a typical value that is known")
        if self.between is None and self.sd is not None:
            raise ValueError("'sd' is the spread of what varies, so it needs 'between'.")
        if self.between is None and self.value is not None:
            raise ValueError(
                "'value' is a typical value, so it needs 'between'. A fixed one goes in [known]."
            )
        return self

    @model_validator(mode="after")
    def _is_a_prior(self) -> Self:
        if (self.median is None) != (self.log10_sd is None):
            raise ValueError("a log-normal prior needs both 'median' and 'log10_sd'.")
        if self.bounds is None:
            return self
        lower, upper = self.bounds
        if not lower < upper:
            raise ValueError("'bounds' are a lower and then a higher number. A fixed value goes in [known].")
        if self.median is None and upper - lower == float("inf"):
            raise ValueError("infinite 'bounds' make no prior without 'median' and 'log10_sd'.")
        if self.median is not None and not 0 <= lower <= self.median <= upper:
            raise ValueError("a log-normal prior needs 'bounds' that are not negative and hold its 'median'.")
        return self
