"""The keys at the top of a campaign file, and those of its models, observables, data and simulated lab."""

# ruff: noqa: RUF012 (pydantic copies each default)

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from engine import limits
from engine.problem.schema.menu import (
    AssaySpec,
    PerturbationSpec,
    PredictionSpec,
    StartSpec,
    StartState,
)
from engine.problem.schema.noise import NoiseSpec, RealNoiseSpec
from engine.problem.schema.unknowns import ParameterSpec
from engine.problem.schema.values import (
    Amount,
    Formula,
    Name,
    Names,
    OneOrMany,
    Positive,
    Section,
)
from engine.problem.schema.vary import ConstraintSpecs, SetValues

Unit = Annotated[str, Field(min_length=1, max_length=40)]


class ObservableSpec(Section):
    formula: Formula | None = None  # the model's quantity of that name
    noise: NoiseSpec | None = None
    unit: Unit | None = None


def _as_observable(value: Any) -> Any:
    return {"formula": value} if isinstance(value, str) else value


class DataSpec(Section):
    file: str
    set: SetValues = {}
    perturbation: str | None = None
    assay: str | None = None
    pool: bool = False
    doses_into: str | dict[str, str] | None = None
    lag: Formula | dict[str, Formula] = 0.0
    fraction: Formula | dict[str, Formula] = 1.0
    columns: dict[str, OneOrMany[str]] = {}
    ignore: OneOrMany[str] = []
    only: dict[str, str | float] = {}
    time_unit: str | None = None
    time_zero: str | None = None
    plate: str | None = None
    missing: OneOrMany[float | str] = []
    new: bool = False

    @model_validator(mode="after")
    def _has_doses(self) -> Self:
        self.refuse_with("doses_into", "plate time_zero pool", "it is an event table")
        if self.doses_into is None and self.model_fields_set & {"lag", "fraction"}:
            raise ValueError(
                "'lag' and 'fraction' are those of an event table's doses, so they need 'doses_into'."
            )
        return self


class OwnPerturbation(PerturbationSpec):
    """What a perturbation does to one of several models."""

    def require_price(self, other_price: str) -> None:
        """It has that of the campaign's perturbation."""


Observables = dict[Name, Annotated[ObservableSpec, BeforeValidator(_as_observable)]]


class ModelSpec(Section):
    file: str
    weight: Positive = 1.0
    known: dict[str, float] = {}
    parameters: dict[str, ParameterSpec] = {}
    observables: Observables = {}
    perturbations: dict[Name, OwnPerturbation] = {}
    start_state: StartState | None = None
    population: str | None = None
    measurements: bool = True  # those of a PEtab problem count as the campaign's data


def _as_model(value: Any) -> Any:
    return {"file": value} if isinstance(value, str) else value


def _as_true_model(value: Any) -> str | ModelSpec:
    return value if isinstance(value, str) else ModelSpec.model_validate(value)


class LabSpec(Section):
    model: Annotated[str | ModelSpec | None, PlainValidator(_as_true_model)] = None
    truth: dict[str, float] = {}
    start: OneOrMany[StartSpec] = []


class CampaignSpec(Section):
    title: str | None = None
    budget: Amount = 0.0
    model: str | None = None
    petab: str | None = None
    models: dict[Name, Annotated[ModelSpec, BeforeValidator(_as_model)]] = {}
    decide_at: Annotated[float, Field(gt=0.5, lt=1)] = 0.99
    aim: Literal["both", "model", "parameters"] = "both"
    population: str | None = None
    time_unit: str | None = None
    units: dict[str, Unit] = {}
    targets: Names = []
    preequilibrate: bool = False
    combine: Annotated[list[Names], Field(min_length=2)] = []
    start_state: StartState | None = None
    data: OneOrMany[DataSpec] = []
    known: dict[str, float] = {}
    parameters: dict[str, ParameterSpec] = {}
    observables: Observables = {}
    noise: NoiseSpec | None = None
    perturbations: dict[Name, PerturbationSpec] = {}
    assays: dict[Name, AssaySpec] = {}
    predictions: dict[Name, PredictionSpec] = {}
    goals: dict[str, Positive] = {}
    constraints: ConstraintSpecs = {}
    real_noise: RealNoiseSpec | None = None
    simulated_lab: LabSpec | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        self.refuse_with("petab", "model", "the PEtab problem supplies the model")
        self.refuse_with("models", "model petab", "each rival names its own 'file'")
        if self.model is None and self.petab is None and not self.models:
            raise ValueError("the key 'model' (or 'petab') is missing.")
        if len(self.models) > limits.MODELS:
            raise ValueError(f"{len(self.models):,} models are more than the limit of {limits.MODELS}.")
        if self.aim == "model" and not self.models:
            raise ValueError('aim = "model" tells rivals apart, so it needs [models].')
        if self.aim == "model" and self.goals:
            raise ValueError('[goals] cannot go with aim = "model", which ends before any goal is aimed at.')
        if self.assays and "budget" not in self.model_fields_set:
            raise ValueError("the key 'budget' is missing.")
        return self
