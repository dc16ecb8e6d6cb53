"""What a fit says of rival models, as plain JSON, and the words for it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from engine.record.reports import Diagnostics, Misfit, Outlier

LIVE = 1e-3  # a less probable model is beaten


class ModelReport(TypedDict):
    probability: float
    probability_error: float  # Monte Carlo standard errors
    log_evidence: float
    log_evidence_error: float | None
    aic: float
    bic: float
    nllh: float
    unknowns: int  # that are fitted
    weight: float
    fits: bool
    misfits: list[Misfit]
    outliers: list[Outlier]
    diagnostics: Diagnostics | None
    estimate: dict[str, float]
    best_fit: dict[str, float]
    interval90: dict[str, list[float]]


class Decision(TypedDict):
    state: Literal["open", "settled", "none"]  # the last where no model in the running fits
    model: str  # the leading one
    decide_at: float
    wider_priors: dict[str, list[str]]  # who would lead instead, with these unknowns' priors wider, or all
    explanation: list[str]


class Contrast(TypedDict):
    """What each live model expects of one curve of an experiment."""

    perturbation: str
    observable: str
    times: list[float]
    read: list[float]  # the times of the readings
    bands: dict[str, list[list[float]]]  # by model, [3, time]: its members' 5%, 50% and 95% points


def chance(probability: float) -> str:
    """Never rounded to certainty."""
    return ">0.999" if probability > 0.999 else "<0.001" if probability < 0.001 else f"{probability:.3f}"


def where_it_fails(misfits: Sequence[Misfit], outliers: Sequence[Outlier]) -> list[str]:
    def when(time: float | None) -> str:
        return "the steady state" if time is None or time == float("inf") else f"time {time:g}"

    return [
        *(
            f"{m['observable']} in {m['data_set']} by {m['sigmas']:.1f} noise widths, "
            f"most at {when(m.get('time'))}"
            for m in misfits
        ),
        *(f"{each['observable']} in {each['data_set']} at {when(each['time'])}" for each in outliers),
    ]
