"""All that fitting and design may know of a campaign. The truth of a simulated lab is not here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from engine.arrays import Floats
from engine.model.expr import Expr
from engine.model.protocol import Protocol
from engine.problem.observation import DataSet, Noise, Series
from engine.problem.real_noise import RealNoise
from engine.problem.setting import Setting
from engine.record.events import Chosen

if TYPE_CHECKING:
    from engine.model.model import Model
    from engine.problem.petab.starts import ConditionStart


@dataclass(frozen=True)
class Density:
    """A distribution of `scipy.stats`, by name, of an unknown or (`of_log10`) of its logarithm."""

    name: str
    shapes: tuple[float, ...] = ()
    loc: float = 0.0
    scale: float = 1.0
    of_log10: bool = False
    stated_for_value: bool = False  # a log-normal density of the value peaks lower than that of its logarithm

    @property
    def stated_for_log10(self) -> bool:
        return self.of_log10 and not self.stated_for_value


@dataclass(frozen=True)
class Unknown:
    """With `log` it is searched and scored as its log10. The prior is `density` cut at the bounds, or with
    no density flat between them on the scale that is searched."""

    name: str
    lower: float
    upper: float
    log: bool
    density: Density | None = None
    per_result: bool = False
    deviation_of: str = (
        ""  # the varying quantity, if this is a standard normal deviation from its typical value
    )


@dataclass(frozen=True)
class Variation:
    """A quantity that differs between subjects or results: normally, or with `log` log-normally.

    `typical` and `spread` are None where they are unknowns. The spread is a standard deviation, with `log`
    that of the natural logarithm.
    """

    name: str
    level: Literal["subject", "result"]
    log: bool
    typical: float | None = None
    spread: float | None = None
    added_for: str = ""  # the observable, if this is a gain that no campaign file asked for

    @property
    def spread_name(self) -> str:
        return f"sd_{self.name}"

    @property
    def deviation_name(self) -> str:
        return f"deviation_{self.name}"

    def deviation_of(self, owner: str) -> str:
        return f"{self.deviation_name}[{owner}]"


@dataclass(frozen=True, eq=False)
class Population:
    """A joint prior over some of the unknowns, given by example."""

    names: tuple[str, ...]
    vectors: Floats


@dataclass(frozen=True, eq=False)
class Experiment:
    """One purchase. Experiments that read the same curve hold the same Series object.

    `price` leaves out `setups`, the perturbations whose set-up price falls due on first use.
    With anything `free`, it is a *family*: `families.with_settings` makes its experiments, which `repeat`
    counts together. Its series then hold placeholders, and its price is the least that `price_formula` gives.
    `sweep` has the doses of an assay's `series`: there is a Series for each.
    """

    id: str
    price: float
    series: tuple[Series, ...]
    description: str
    setups: tuple[str, ...] = ()
    repeat: int = 1
    assay: str = ""
    free: tuple[Setting, ...] = ()
    settings: Chosen = field(default_factory=dict)
    sweep: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    price_formula: Expr | None = None

    @property
    def subjects(self) -> int:
        """Each of them is read in every series."""
        return self.series[0].subjects


@dataclass(frozen=True)
class Constraint:
    """`margin` must never be negative, for all but the share `risk` of the members. It is watched for as
    long as the perturbation is read or acted on, and at least `until` that time."""

    name: str
    margin: Expr
    risk: float
    until: float | None = None


@dataclass(frozen=True, eq=False)
class Prediction:
    """Curves on one grid of times. With `summaries`, such as "auc", the design aims at those instead.

    With a `sweep`, each observable has a curve for each of its doses.
    """

    name: str
    series: tuple[Series, ...]
    summaries: tuple[str, ...] = ()
    sweep: Mapping[str, tuple[float, ...]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Problem:
    """`perturbations` has all that a result may name, and `observables` all that it may hold: the named
    formulas, and the model's own quantities that change in time. `noise` is the campaign's own."""

    title: str
    model: Model
    unknowns: tuple[Unknown, ...]
    targets: tuple[str, ...]
    data: tuple[DataSet, ...] = ()
    population: Population | None = None
    budget: float = 0.0
    noise: Noise | None = None
    perturbations: Mapping[str, Protocol] = field(default_factory=dict)
    observables: Mapping[str, Expr] = field(default_factory=dict)
    experiments: Mapping[str, Experiment] = field(default_factory=dict)
    setup_prices: Mapping[str, float] = field(default_factory=dict)
    predictions: tuple[Prediction, ...] = ()
    real_noise: RealNoise = field(default_factory=RealNoise)
    time_unit: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)  # of the observables and quantities that state one
    varied: Mapping[str, tuple[Setting, ...]] = field(default_factory=dict)  # by perturbation, its `vary`
    starts: Mapping[str, ConditionStart] = field(
        default_factory=dict
    )  # of those that have a PEtab `condition`
    constraints: tuple[Constraint, ...] = ()
    variations: tuple[Variation, ...] = ()

    @property
    def has_subjects(self) -> bool:
        return any(variation.level == "subject" for variation in self.variations)
