"""The keys of what is done and read: perturbations, assays, predictions and start data."""

# ruff: noqa: RUF012 (pydantic copies each default)

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from engine import limits
from engine.problem.schema.noise import NoiseSpec
from engine.problem.schema.values import (
    Amount,
    Count,
    DistinctTimes,
    Formula,
    Level,
    Names,
    OneOrMany,
    Section,
    Times,
)
from engine.problem.schema.vary import At, FormulasOrProfiles, SeriesSpecs, SetValues, VarySpec, Window

StartState = Annotated[
    dict[str, Amount], BeforeValidator(lambda start: {start: 1.0} if isinstance(start, str) else start)
]


def _as_groups(value: Any) -> Any:
    return value if isinstance(value, list) and any(isinstance(item, list) for item in value) else [value]


SubjectId = Annotated[
    str, BeforeValidator(lambda id: str(id) if type(id) is int else id), Field(min_length=1)
]
Subjects = Annotated[int, Field(ge=1, le=limits.SUBJECTS)]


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
