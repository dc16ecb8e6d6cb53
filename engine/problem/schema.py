"""The keys of a campaign file, and which of them can go together. Nothing here needs the model."""

# ruff: noqa: RUF012 (pydantic copies each default)

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, PrivateAttr, model_validator

from engine import limits
from engine.problem.values import (
    Amount,
    Count,
    DistinctTimes,
    Formula,
    Level,
    Name,
    Names,
    OneOrMany,
    Positive,
    Section,
    Times,
)
from engine.problem.vary_schema import (
    At,
    ConstraintSpecs,
    FormulasOrProfiles,
    SeriesSpecs,
    SetValues,
    VarySpec,
    Window,
)

Bounds = Annotated[list[Annotated[float, Field(allow_inf_nan=True)]], Field(min_length=2, max_length=2)]
StartState = Annotated[
    dict[str, Amount], BeforeValidator(lambda start: {start: 1.0} if isinstance(start, str) else start)
]


def _as_groups(value: Any) -> Any:
    return value if isinstance(value, list) and any(isinstance(item, list) for item in value) else [value]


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


SubjectId = Annotated[
    str, BeforeValidator(lambda id: str(id) if type(id) is int else id), Field(min_length=1)
]
Subjects = Annotated[int, Field(ge=1, le=limits.SUBJECTS)]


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


Unit = Annotated[str, Field(min_length=1, max_length=40)]


class ObservableSpec(Section):
    formula: Formula | None = None  # the model's quantity of that name
    noise: NoiseSpec | None = None
    unit: Unit | None = None


def _as_observable(value: Any) -> Any:
    return {"formula": value} if isinstance(value, str) else value


class StepSpec(Section):
    at: At
    over: Level = 0.0
    set: dict[str, Formula] = {}
    scale: dict[str, Formula] = {}
    add: dict[str, Formula] = {}

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.set or self.scale or self.add):
            raise ValueError("a step needs 'set', 'scale' or 'add'.")
        self.refuse_with("over", "set scale", "only an 'add' can be spread over a time")
        return self


class ProtocolSpec(Section):
    set: dict[str, Formula] = {}
    scale: dict[str, Formula] = {}
    steps: OneOrMany[StepSpec] = []
    preequilibrate: bool | None = None
    start_state: StartState | None = None
    condition: str | None = None


class PerturbationSpec(ProtocolSpec):
    vary: dict[str, VarySpec] = {}
    price: Level = 0.0
    setup_price: Amount = 0.0
    description: str = ""

    @model_validator(mode="after")
    def _has_a_price(self) -> Self:
        """Only an untouched control is free by default."""
        if self.model_fields_set - {"description"}:
            self.require_price("setup_price")
        return self


class PredictionSpec(ProtocolSpec):
    perturbation: str | None = None
    observe: Names
    times: DistinctTimes
    noise: NoiseSpec | None = None
    summary: Names = []
    subject: SubjectId | None = None
    series: SeriesSpecs = {}
    set: FormulasOrProfiles = {}
    placeholders: dict[str, Formula] = {}


class ReadingSpec(Section):
    """What is read and how: the part that an assay and free start data have in common."""

    observe: Names = []
    times: Times = []
    series: SeriesSpecs = {}
    replicates: Count = 1
    noise: NoiseSpec | None = None
    count: Count | None = None
    placeholders: dict[str, Formula] = {}

    @model_validator(mode="after")
    def _has_one_noise(self) -> Self:
        self.refuse_with("count", "noise", "counts are multinomial")
        self.refuse_with("count", "replicates", "count more individuals, or allow a 'repeat'")
        if self.count and len(set(self.times)) < len(self.times):
            raise ValueError("'times' cannot repeat with 'count': count more individuals instead.")
        return self

    def require_readings(self) -> None:
        if not (self.observe or self.count):
            raise ValueError("the key 'observe' is missing.")
        if not self.times:
            raise ValueError("the key 'times' is missing.")


class AssaySpec(ReadingSpec):
    price: Amount = 0.0
    description: str = ""
    reveal: Names = []
    choose: Count | None = None
    only: Names = []
    together: Annotated[list[Names], BeforeValidator(_as_groups)] = []
    repeat: Count = 1
    choose_times: Count | None = None
    min_spacing: Amount = 0.0
    price_per_time: Amount = 0.0
    subjects: Annotated[OneOrMany[Subjects], Field(min_length=1)] = [1]
    price_per_subject: Amount = 0.0
    subject: SubjectId | None = None
    _is_window: bool = PrivateAttr(default=False)

    @model_validator(mode="wrap")
    @classmethod
    def _take_a_window(cls, table: Any, validate: Any) -> Self:
        """`times` with no step is a window, of which `times` keeps the two ends."""
        times = table.get("times") if isinstance(table, dict) else None
        if not isinstance(times, dict) or "step" in times or not times.keys() <= Window.model_fields.keys():
            assay: Self = validate(table)
            if assay.times and assay.choose_times and assay.choose_times > len(assay.times):
                raise ValueError(
                    f"'choose_times' is {assay.choose_times}, but 'times' has {len(assay.times)}."
                )
            return assay
        if "choose_times" not in table:
            raise ValueError("'times' needs a 'step', or the assay a number of times in 'choose_times'.")
        window = Window.model_validate(times)
        assay = validate({**table, "times": [window.start, window.stop]})
        assay._is_window = True
        return assay

    @property
    def is_window(self) -> bool:
        return self._is_window

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        if "price_per_subject" not in self.model_fields_set:
            self.require_price("price_per_time")
        self.refuse_with("reveal", "subject subjects price_per_subject", "it reads a typical value")
        self.refuse_with("subject", "subjects", "it is one subject")
        if len(set(self.subjects)) < len(self.subjects):
            raise ValueError("'subjects' lists a number twice.")
        self.refuse_with("reveal", "only together series", "it takes no perturbation")
        self.refuse_with("reveal", "times choose_times price_per_time", "it has no times")
        self.refuse_with("reveal", "observe choose count placeholders", "it reads its parameters directly")
        self.refuse_with("together", "only", "'together' already names the perturbations")
        self.refuse_with("count", "choose", "a count covers every state")
        if not self.reveal:
            self.require_readings()
        elif self.noise is None and max(self.replicates, self.repeat) > 1:
            raise ValueError(
                "an exact 'reveal' gains nothing by 'replicates' or 'repeat': give it a 'noise'."
            )
        if self.choose and self.choose > len(self.observe):
            raise ValueError(f"'choose' is {self.choose}, but 'observe' lists only {len(self.observe)}.")
        if self.choose_times and len(set(self.times)) < len(self.times):
            raise ValueError("'times' cannot repeat with 'choose_times': use 'replicates'.")
        if self.min_spacing and not self.choose_times:
            raise ValueError("'min_spacing' keeps chosen times apart, so it needs 'choose_times'.")
        return self


class StartSpec(ReadingSpec):
    subjects: Subjects | None = None
    set: SetValues = {}
    perturbation: str | None = None
    assay: str | None = None

    @model_validator(mode="after")
    def _says_what_is_read(self) -> Self:
        if self.assay is None:
            self.require_readings()
        return self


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
