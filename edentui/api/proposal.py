"""A proposed experiment, as a script sees it."""

import copy
from dataclasses import dataclass, field

import numpy as np

from edentui.api import overviews
from edentui.api.answers import Readable
from edentui.terminal.answers import Part
from engine.problem.problem import Experiment
from engine.record.events import Chosen
from engine.record.reports import Falloff, FollowUp, Option, expectations


@dataclass(frozen=True)
class Measurement:
    perturbation: str
    observable: str
    times: tuple[float, ...]  # a repeated time is a replicate
    conditions: dict[str, float] = field(default_factory=dict, hash=False)  # its dose, in a series


@dataclass(frozen=True, repr=False)
class Proposal(Readable):
    id: str
    experiment: str
    price: float
    description: str
    measurements: tuple[Measurement, ...]
    settings: Chosen = field(default_factory=dict, hash=False)
    gain: float | None = None  # the share of D_param that it alone is expected to remove, if it was weighed
    gain_pred: float | None = None
    gain_models: float | None = None  # the share of the doubt between rival models
    gain_error: float | None = None  # Monte Carlo standard errors
    gain_pred_error: float | None = None
    follow_ups: list[FollowUp] = field(default_factory=list, hash=False)
    falloff: list[Falloff] = field(default_factory=list, hash=False)
    limited_by: list[str] = field(default_factory=list, hash=False)

    def _parts(self) -> list[Part]:
        return overviews.of_proposal(self)


def proposal_of(id: str, experiment: Experiment, price: float, option: Option | None) -> Proposal:
    wanted = tuple(
        Measurement(
            series.perturbation,
            series.observable,
            tuple(series.times.tolist()),
            {name: np.asarray(series.conditions[name]).item() for name in experiment.sweep},
        )
        for series in experiment.series
    )
    expected = copy.deepcopy(expectations(option))  # the user may change its lists
    return Proposal(id, experiment.id, price, experiment.description, wanted, experiment.settings, **expected)
