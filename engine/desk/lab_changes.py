"""A simulated lab stands for nature, so an amendment never changes what it plays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from engine.desk.model_changes import is_same_model, meaning
from engine.errors import InputError
from engine.problem.problem import Problem

if TYPE_CHECKING:
    from engine.problem.campaign import Campaign


def plays_the_same(played: Campaign, new: Campaign) -> bool:
    """False where the true model is edited along with the fitted one: the lab must then keep the old.

    Raises InputError where it could not.
    """
    before, after = played.simulated, new.simulated
    if before is None and after is None:
        return True
    refusal = InputError("changes [simulated_lab]. That needs a new run, with these results as its `data`.")
    if before is None or after is None or _starts(played) != _starts(new):
        raise refusal
    if any(after.truth.get(name, value) != value for name, value in before.truth.items()):
        raise refusal
    if is_same_model(played.true_problem, new.true_problem):
        if list(map(meaning, before.start)) != list(map(meaning, after.start)):
            raise refusal
        return True
    if played.rivalry and new.rivalry and played.rivalry.true_model != new.rivalry.true_model:
        raise refusal
    if not _offered(new.true_problem) <= _offered(played.true_problem) or (
        _predicted(new.true_problem) != _predicted(played.true_problem)
    ):
        raise InputError(
            "changes the model that the simulated lab plays, and its experiments or predictions too. "
            "Keep the true model in a file of its own, and name that as `model` in [simulated_lab]."
        )
    return False


def _starts(campaign: Campaign) -> list[Any]:
    return [
        (free.id, [(s.perturbation, s.observable, s.noise, s.times.tolist()) for s in free.series])
        for free in (campaign.simulated.start if campaign.simulated else ())
    ]


def _offered(problem: Problem) -> set[Any]:
    return {
        (name, experiment.free, experiment.subjects, s.protocol, s.observable, s.noise, s.times.tobytes())
        for name, experiment in problem.experiments.items()
        for s in experiment.series
    }


def _predicted(problem: Problem) -> list[Any]:
    return [
        (each.name, each.summaries, s.protocol, s.observable, s.times.tobytes())
        for each in problem.predictions
        for s in each.series
    ]
