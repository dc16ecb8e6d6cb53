"""The keys of a `noise`, and of [real_noise]."""

# ruff: noqa: RUF012 (pydantic copies each default)

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from engine.problem.schema.values import Count, Level, OneOrMany, Section


class NoiseSpec(Section):
    absolute: Level = 0.0
    relative: Level = 0.0
    log10_sd: Level = 0.0
    floor: float | None = None
    distribution: Literal["normal", "poisson", "negative_binomial", "binomial"] = "normal"
    dispersion: Level | None = None
    trials: Count | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.distribution != "normal":
            self.refuse_with(
                "distribution", "absolute relative log10_sd floor", "a count has its own scatter"
            )
        for key, distribution in ("dispersion", "negative_binomial"), ("trials", "binomial"):
            if (getattr(self, key) is None) == (self.distribution == distribution):
                raise ValueError(f"'{key}' and distribution = \"{distribution}\" go together.")
        if self.log10_sd and (self.absolute or self.relative):
            self.refuse_with("log10_sd", "absolute relative", "noise is either log-normal or Gaussian")
        return self


class RuledReadingSpec(Section):
    data_set: str
    observable: str
    time: Annotated[float, Field(allow_inf_nan=True)]
    value: float | None = None
    perturbation: str | None = None


class RealNoiseSpec(Section):
    slips: bool = True
    correlation: bool = True
    keep: OneOrMany[RuledReadingSpec] = []
    drop: OneOrMany[RuledReadingSpec] = []
