"""How well the unknowns and the predictions are known now, and how that stands to the goals."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from engine.arrays import Floats
from engine.design.criteria.coordinates import lasting_unknowns
from engine.design.situation import Rival
from engine.fit.predictions import relative_errors, solve_predictions
from engine.fit.prior import LN10
from engine.fit.summary import prediction_accuracy
from engine.problem.problem import Experiment, Unknown
from engine.record.reports import GoalReport

_PREDICTING_MEMBERS = 1_000
_RULED_OUT = 0.01  # a goal lapses once the models that have its unknown are this improbable


def error_unit(unknown: Unknown) -> float:
    """Errors are searched in decades, and stated as natural logarithms."""
    return LN10 if unknown.log else 1.0


def stated_errors(rival: Rival, variances: Floats) -> dict[str, float]:
    """From variances on the searched scale, of the lasting unknowns. One that is revealed has no error."""
    errors = {unknown.name: 0.0 for unknown in rival.posterior.problem.unknowns if not unknown.per_result}
    for unknown, variance in zip(lasting_unknowns(rival.posterior), variances, strict=False):
        errors[unknown.name] = error_unit(unknown) * math.sqrt(variance)
    return errors


def revealed_by(experiments: Sequence[Experiment]) -> set[str]:
    curves = (series for experiment in experiments for series in experiment.series)
    return {series.formula.name for series in curves if series.noise.distribution == "exact"}


def errors_now(rival: Rival) -> dict[str, float]:
    return stated_errors(rival, rival.posterior.space.points(rival.belief.members).var(axis=0))


def owner_of(name: str, rivals: Sequence[Rival]) -> Rival | None:
    """The most probable model that has this unknown, while any such is in the running."""
    having = [rival for rival in rivals if any(u.name == name for u in rival.posterior.problem.unknowns)]
    is_running = having and (having[0] is rivals[0] or sum(r.probability for r in having) >= _RULED_OUT)
    return having[0] if is_running else None


def is_prediction(name: str, rivals: Sequence[Rival]) -> bool:
    return any(prediction.name == name for prediction in rivals[0].posterior.problem.predictions)


def goal_reports(rivals: Sequence[Rival], goals: Mapping[str, float]) -> dict[str, GoalReport]:
    """The rivals come with the most probable first."""
    predicted = _prediction_errors(rivals) if any(is_prediction(name, rivals) for name in goals) else {}
    unknowns = {rival: errors_now(rival) for rival in rivals} if goals else {}
    reports = {}
    for name, goal in goals.items():
        if name in predicted:
            error, fits = predicted[name], [rival for rival in rivals if rival.probability >= _RULED_OUT]
        elif owner := owner_of(name, rivals):
            error = unknowns[owner][name]
            fits = [] if name in owner.posterior.space.revealed else [owner]
        else:
            reports[name] = GoalReport(goal=goal, error=None, met=True)
            continue
        reports[name] = GoalReport(
            goal=goal, error=error if math.isfinite(error) else None, met=error <= goal
        )
        if error <= goal and any(rival.belief.is_unconverged for rival in fits):
            reports[name].update({"met": False, "provisional": True})
    return reports


def _prediction_errors(rivals: Sequence[Rival]) -> dict[str, float]:
    """Of the average over the models, so that their disagreement counts."""
    solved = []
    for rival in rivals:
        if count := round(rival.probability * _PREDICTING_MEMBERS):
            members = np.resize(rival.belief.members, (count, len(rival.belief.names)))
            accuracy = prediction_accuracy(rival.posterior, rival.belief)
            solved.append(solve_predictions(rival.posterior, members, accuracy).values)
    return relative_errors(rivals[0].posterior.problem, np.vstack(solved))
