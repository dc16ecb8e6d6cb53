"""The answers of `eden assess`, `plan` and `predict`, as plain JSON.

An *error* is a posterior standard deviation: of the natural logarithm for an unknown on a log scale, in its
own unit for any other, and relative to its size for a prediction.
"""

from typing import Any, NotRequired, TypedDict

from engine.record.events import Chosen
from engine.record.reports import GoalReport


class Item(TypedDict):
    id: str
    price: float  # with any set-up that falls on it
    settings: NotRequired[Chosen]


class Gain(TypedDict):
    """The shares of D_param, of D_pred and of the doubt between models that are expected to go."""

    gain: float
    gain_pred: float | None
    gain_models: float | None


class Errors(TypedDict):
    """Each is by unknown."""

    error_now: dict[str, float]
    error_after: dict[str, float]  # the root mean square to expect
    error_typical: dict[str, float]  # the median: a few unlucky truths can make most of the mean square
    standard_error: dict[str, float | None]  # None where the experiments alone leave it open


class ModelErrors(Errors):
    probability: float


class GoalOutlook(GoalReport):
    error_after: float | None
    met_after: bool


class Assessment(Gain, Errors):
    """With rivals, the errors are the leading model's."""

    experiments: list[Item]
    price: float
    gain_error: float  # Monte Carlo standard errors
    gain_pred_error: float | None
    log_scale: list[str]  # the unknowns whose errors are of their logarithm
    goals: dict[str, GoalOutlook]
    models: NotRequired[dict[str, ModelErrors]]
    notes: list[str]


class CurvePoint(Gain):
    """The best found for this much money."""

    price: float
    experiments: list[str]
    error_after: dict[str, float]


class PlanAnswer(Assessment):
    budget: float | None  # None where any sum might be spent on the goals
    curve: list[CurvePoint]  # from nothing to the plan itself
    flat_at: float | None  # from here on, twice the money narrows the errors by under a tenth
    goals_met: bool | None  # None with no goals
    verdict: list[str]  # in sentences


class ForecastAnswer(TypedDict):
    """By observable. An interval is a [low, high] for each time."""

    time: list[float]
    predictions: dict[str, Any]
    interval90: dict[str, Any]
    time_unit: str  # "" where the campaign states none
    units: dict[str, str]
    subject_interval90: NotRequired[dict[str, Any]]  # the range of a new subject
    notes: list[str]
