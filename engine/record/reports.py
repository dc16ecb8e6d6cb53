"""What fitting and design tell the journal and the screen. All of it is plain JSON; values are natural."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict

from engine.record.description import Description
from engine.record.models import Contrast, Decision, ModelReport


class ResultRange(TypedDict):
    """Some of an experiment's possible results, told by the one reading that varies most between them."""

    level: str  # "low", "middle" or "high"; or "any", where the result changes nothing
    reading: str
    low: float  # nine in ten of them lie between these
    high: float
    chance: float


class FollowUp(ResultRange):
    experiment: str  # what would be bought next


class Outcome(ResultRange):
    next: list["Branch"]  # the leading few


class Branch(TypedDict):
    experiment: str
    price: float
    visits: int
    left_param: float | None  # the share of today's D_param to expect once all the money is spent
    left_pred: float | None
    outcomes: list[Outcome]


class TreeReport(TypedDict):
    walks: int
    planned_walks: int
    nodes: int
    depth: int
    leaders: list[Branch]


class Diagnostics(TypedDict):
    """Whether the members can be trusted to be the posterior. The figures are those of the worst unknown."""

    converged: bool
    effective_members: float  # as many independent draws would tell as much
    r_hat: float  # 1 where the sampler's independent runs agree


class FitProgress(TypedDict):
    thread_errors: list[float]  # each CESS thread's best negative log-posterior
    evaluations: int
    members: int
    planned_members: int
    acceptance: float
    diagnostics: NotRequired[Diagnostics]  # so far


class Progress(TypedDict):
    phase: Literal["compiling", "fitting", "sampling", "screening", "searching"]
    fraction: float
    model: NotRequired[str]  # that is being fitted, where there are several
    fit: NotRequired[FitProgress]
    tree: NotRequired[TreeReport]


class Band(TypedDict):
    """The mean over the version space, and its 5% and 95% points."""

    mean: float
    low: float
    high: float


class ParameterReport(TypedDict):
    name: str
    estimate: float
    low: float  # the 90% interval
    high: float
    log: bool
    target: bool
    error: (
        float  # its share of D_param is this squared: the members' standard deviation as D_param measures it
    )
    shrinkage: float  # the interval's width over the prior's: 1 is nothing learned


class Misfit(TypedDict):
    """A series that no parameters explain."""

    data_set: str
    observable: str
    sigmas: float  # root mean square residual, in units of the stated noise
    time: NotRequired[float]  # of the reading furthest from the fit
    value: NotRequired[float]
    expected: NotRequired[float]  # the model's value there
    widened: NotRequired[float]  # the factor on the width of this series' noise; at 1 the fit ignores it


class Outlier(TypedDict):
    """A reading that counts as a slip, and is kept from the fit."""

    data_set: str
    perturbation: str
    observable: str
    time: float
    value: float
    expected: float  # the model's value there
    reading: int  # its place in the data set, from 0


class Ruling(TypedDict):
    """The user's word on whether a reading is a slip. None stands for any."""

    data_set: str
    perturbation: str | None
    observable: str
    time: float
    value: float | None
    slip: bool


class Combination(TypedDict):
    """A direction that the data leave open: the product of the unknowns to these powers."""

    powers: dict[str, float]
    error: float
    shrinkage: float


class SpreadReport(TypedDict):
    """A quantity that differs between subjects or results."""

    name: str
    level: str  # "subject" or "result"
    log: bool
    typical: list[float]  # the estimate, and the ends of its 90% interval
    spread: list[float]  # likewise; with `log`, a standard deviation of the natural logarithm
    range90: list[float]  # of a new subject or result


class SubjectReport(TypedDict):
    estimate: dict[str, float]
    interval90: dict[str, list[float]]


class GoalReport(TypedDict):
    """The error is None where only a beaten model has the unknown, or a prediction cannot be solved."""

    goal: float
    error: float | None
    met: bool
    provisional: NotRequired[bool]  # not met only because the fit has not converged


class Summary(TypedDict):
    """The belief after one fit. The last four keys are those of result.json."""

    parameters: list[ParameterReport]
    spread_param: Band  # the members' D_param around the estimate: the error to expect
    spread_pred: Band | None
    best_fit: NotRequired[dict[str, float]]  # a format 1 fit has none of these four
    diagnostics: NotRequired[Diagnostics | None]
    log_evidence: NotRequired[float | None]
    log_evidence_error: NotRequired[float | None]
    nllh: float  # at the best fit
    modes: int
    fit: FitProgress
    misfits: list[Misfit]
    outliers: NotRequired[list[Outlier]]
    spreads: NotRequired[list[SpreadReport]]
    subjects: NotRequired[dict[str, SubjectReport]]
    subject_interval90: NotRequired[dict[str, dict[str, list[list[float]] | dict[str, list[float]]]]]
    models: NotRequired[dict[str, ModelReport]]  # the most probable first; the rest here is of that one
    decision: NotRequired[Decision]
    goals: NotRequired[dict[str, GoalReport]]
    description: NotRequired[Description]
    units: NotRequired[dict[str, str]]  # by name, and of "time": those that the campaign states
    undetermined: list[Combination]
    notes: list[str]
    estimate: dict[str, float]
    interval90: dict[str, list[float]]
    predictions: dict[str, dict[str, list[float] | dict[str, float]]]
    prediction_interval90: dict[str, dict[str, list[list[float]] | dict[str, list[float]]]]


class Scores(TypedDict):
    """Against the truth of a simulated lab. The bands are the members' own scores: the paper's Figure 1."""

    d_param: float
    d_pred: float | None
    members_param: Band
    members_pred: Band | None


class Falloff(TypedDict):
    """How the gain changes as one number of the settings is moved, and the others stay."""

    name: str  # as --set takes it: "dose", or "T[2]"
    chosen: float
    values: list[float]
    gains: list[float]  # each over the gain at the chosen value
    prices: list[float]
    barred: list[str]  # the constraint that the value would break, or ""


class Option(TypedDict):
    experiment: str
    description: str
    price: float  # with any set-up price that falls due
    gain_param: float  # the share of D_param that it alone is expected to remove
    gain_pred: float | None
    gain_param_error: NotRequired[float]  # Monte Carlo standard errors
    gain_pred_error: NotRequired[float | None]
    gain_models: NotRequired[float | None]  # the share of the doubt between models
    contrasts: NotRequired[list[Contrast]]
    follow_ups: NotRequired[list[FollowUp]]  # from low results to high ones
    pins: dict[str, float]  # the unknowns that it narrows most, each with the factor on its interval's width
    then: list[str]  # what would follow it
    settings: NotRequired[dict[str, float | list[float]]]
    falloff: NotRequired[list[Falloff]]
    limited_by: NotRequired[list[str]]  # the constraints without which other settings would gain more


def expectations(option: Option | None) -> dict[str, Any]:
    """Under the names that a proposal has for them in Python and in `eden status --json`."""
    known: Mapping[str, Any] = option or {}
    return {
        "gain": known.get("gain_param"),
        "gain_pred": known.get("gain_pred"),
        "gain_models": known.get("gain_models"),
        "gain_error": known.get("gain_param_error"),
        "gain_pred_error": known.get("gain_pred_error"),
        "follow_ups": known.get("follow_ups", []),
        "falloff": known.get("falloff", []),
        "limited_by": known.get("limited_by", []),
    }


class RemedyReport(TypedDict):
    """An "experiment" that cannot be bought now, an "observable" that no assay reads, or an "unknown"."""

    kind: str
    name: str
    gain: float  # roughly, the share of D_param that measuring it would remove


class StopReport(TypedDict):
    """Why nothing is proposed, though money is `left`: the gains from all of it are under `least_gain`."""

    left: float
    least_gain: float
    gain: float
    gain_pred: float | None
    unknown: dict[str, float]  # the targets that make most of D_param, with their shares
    remedies: list[RemedyReport]
    explanation: list[str]  # all that in sentences


class Advice(TypedDict):
    chosen: list[Option]  # to be bought together
    runners_up: list[Option]
    tree: TreeReport | None
    notes: list[str]
    stop: NotRequired[StopReport | None]
