"""What a summary says of variation: the spreads, each subject and result, and the range of a new subject."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.fit.belief import Belief
from engine.fit.posterior import Posterior
from engine.fit.predictions import forecast, predicted_curves
from engine.fit.space import even_deviations
from engine.model.expr import evaluate
from engine.problem.problem import Problem, Variation
from engine.problem.subjects import measured_subjects
from engine.record.reports import SpreadReport, SubjectReport, Summary
from engine.solve.runs import Accuracy
from engine.solve.simulator import Request

_NEW_SUBJECTS = 2_000


def add_variation(summary: Summary, posterior: Posterior, belief: Belief, accuracy: Accuracy) -> None:
    problem = posterior.problem
    summary["spreads"] = [_spread(problem, variation, summary, belief) for variation in problem.variations]
    _name_results_values(summary, problem, belief)
    summary["notes"] += [
        f"Repeats of {each.added_for} differ in level by more than their noise, so each result has "
        f'its own {each.name}. To say so yourself, put gain = {{ value = 1, between = "result" }} in '
        "[parameters], and multiply the observable by it."
        for each in problem.variations
        if each.added_for
    ]
    if problem.has_subjects:
        summary["subjects"] = _subjects(posterior, belief)
        summary["subject_interval90"] = _range_of_new_subjects(
            posterior, belief, accuracy, summary["estimate"]
        )


def _as_varied(
    problem: Problem, variation: Variation, values: Mapping[str, Any], deviation: Floats
) -> Floats:
    given = {variation.name: variation.typical, **values, variation.deviation_name: deviation}
    return evaluate([problem.model.as_varied[variation.name]], given)[0]


def _spread(problem: Problem, variation: Variation, summary: Summary, belief: Belief) -> SpreadReport:
    def with_interval(name: str, known: float | None) -> list[float]:
        return [summary["estimate"][name], *summary["interval90"][name]] if known is None else [known] * 3

    members = np.resize(belief.members, (max(_NEW_SUBJECTS, len(belief.members)), len(belief.names)))
    deviations = even_deviations(len(members), np.random.default_rng(0))
    new = _as_varied(problem, variation, dict(zip(belief.names, members.T, strict=True)), deviations)
    return SpreadReport(
        name=variation.name,
        level=variation.level,
        log=variation.log,
        typical=with_interval(variation.name, variation.typical),
        spread=with_interval(variation.spread_name, variation.spread),
        range90=np.quantile(new, [0.05, 0.95]).tolist(),
    )


def as_reported(problem: Problem, names: Sequence[str], vectors: Floats) -> tuple[list[str], Floats]:
    """People read a result's own gain, `gain[start]`, and not its deviation. Each column keeps its place."""
    columns = dict(zip(names, vectors.T, strict=True))
    reported, values = list(names), vectors.copy()
    for place, variation in _results_deviations(problem, names):
        reported[place] = variation.name + names[place].removeprefix(variation.deviation_name)
        values[:, place] = _as_varied(problem, variation, columns, vectors[:, place])
    return reported, values


def _results_deviations(problem: Problem, names: Sequence[str]) -> list[tuple[int, Variation]]:
    return [
        (place, variation)
        for variation in problem.variations
        for place, name in enumerate(names)
        if variation.level == "result" and name.startswith(f"{variation.deviation_name}[")
    ]


def _name_results_values(summary: Summary, problem: Problem, belief: Belief) -> None:
    names, members = as_reported(problem, belief.names, belief.members)
    _, [best] = as_reported(problem, belief.names, belief.best_fit[None])
    reports = {report["name"]: report for report in summary["parameters"]}
    for place, variation in _results_deviations(problem, belief.names):
        old, new = belief.names[place], names[place]
        low, median, high = np.quantile(members[:, place], [0.05, 0.5, 0.95]).tolist()
        reports[old].update({"name": new, "estimate": median, "low": low, "high": high, "log": variation.log})
        summary["best_fit"][new] = float(best[place])
        summary["estimate"][new], summary["interval90"][new] = median, [low, high]
        del summary["estimate"][old], summary["interval90"][old], summary["best_fit"][old]


def _subjects(posterior: Posterior, belief: Belief) -> dict[str, SubjectReport]:
    if belief.subjects is None:
        return {}
    names = [variation.name for variation in posterior.problem.variations if variation.level == "subject"]
    low, median, high = np.quantile(belief.subjects, [0.05, 0.5, 0.95], axis=1).transpose(0, 2, 1).tolist()
    return {
        subject: SubjectReport(
            estimate=dict(zip(names, median[k], strict=True)),
            interval90={name: [a, b] for name, a, b in zip(names, low[k], high[k], strict=True)},
        )
        for k, subject in enumerate(dict.fromkeys(measured_subjects(posterior.data).values()))
    }


def _range_of_new_subjects(
    posterior: Posterior, belief: Belief, accuracy: Accuracy, estimate: dict[str, float]
) -> dict[str, Any]:
    """As `prediction_interval90`. It has the spread between subjects, and the doubt about them all."""
    problem, members = posterior.problem, np.resize(belief.members, (_NEW_SUBJECTS, len(belief.names)))
    vectors = posterior.space.for_new_subjects(members)
    requests = [Request(s.protocol, s.formula, s.times) for _, s, _ in predicted_curves(problem)]
    predicted = posterior.forward.simulator.plan(requests, vectors.shape[1]).solve(vectors, accuracy).values
    return forecast(problem, predicted, estimate).intervals
