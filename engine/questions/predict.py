"""What the members predict under a condition that the campaign need not name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.design.situation import Rival
from engine.errors import InputError, SolveError
from engine.fit import predictions
from engine.fit.forward import Forward
from engine.problem.campaign import ASKED, with_prediction
from engine.problem.problem import Problem
from engine.questions.standing import Standing
from engine.record.answers import ForecastAnswer
from engine.record.reports import Progress
from engine.rivals.summary import pooled
from engine.solve.runs import PRECISE
from engine.solve.simulator import Request
from engine.workers.executor import Work

_MEMBERS, _MEMBERS_A_TASK = 2_000, 250
_MOST_VALUES = 2**24  # of all members together; longer curves get fewer members
_FEWEST_MEMBERS = 100
_ACCURACY = replace(PRECISE, rtol=1e-6)


def predict(
    standing: Standing,
    observe: Sequence[str],
    times: Sequence[float],
    perturbation: str | None,
    settings: Mapping[str, Any],
    work: Work,
) -> ForecastAnswer:
    """The arguments are the keys of a prediction in a campaign file. It is averaged over the models."""
    work.report(Progress(phase="compiling", fraction=0.0))
    table = {"observe": list(observe), "times": list(times), "set": dict(settings), "noise": {"absolute": 1}}
    table |= {} if perturbation is None else {"perturbation": perturbation}
    asked = with_prediction(standing.campaign, table).problems
    problems = [replace(asked[r.name], predictions=asked[r.name].predictions[-1:]) for r in standing.rivals]
    forwards = list(map(_forward, problems))
    width = sum(len(series.times) for series in problems[0].predictions[0].series)
    if (count := min(_MEMBERS, _MOST_VALUES // width)) < _FEWEST_MEMBERS:
        raise InputError(f"That is {width:,} values, over the limit of {_MOST_VALUES // _FEWEST_MEMBERS:,}.")

    def foreseen(of_new_subjects: bool) -> predictions.Forecast:
        solved = [
            _solved(forward, problem, _vectors(rival, count, of_new_subjects), work)
            for forward, problem, rival in zip(forwards, problems, standing.rivals, strict=True)
        ]
        found = predictions.forecast(
            problems[0], pooled(standing.rivals, solved), {}, leader.seen is not None
        )
        if ASKED not in found.centres:
            raise SolveError("The model cannot be solved under that condition, for any member.")
        return found

    leader = standing.rivals[0].belief
    typical = foreseen(of_new_subjects=False)
    centres = typical.centres[ASKED]
    answer = ForecastAnswer(
        time=centres.pop("time"),
        predictions=centres,
        interval90=typical.intervals[ASKED],
        time_unit=problems[0].time_unit or "",
        units={name: unit for name, unit in problems[0].units.items() if name in centres},
        notes=[
            *standing.notes,
            *(note.replace(f"in the prediction '{ASKED}'", "there") for note in typical.notes),
        ],
    )
    if any(problem.has_subjects for problem in problems):
        answer["subject_interval90"] = foreseen(of_new_subjects=True).intervals[ASKED]
    return answer


def _vectors(rival: Rival, count: int, of_new_subjects: bool) -> Floats:
    space, members = rival.posterior.space, rival.belief.members[:count]
    if of_new_subjects:
        return space.for_new_subjects(np.resize(members, (count, members.shape[1])))
    return space.for_new_result(members)


def _forward(problem: Problem) -> Forward:
    """For the one prediction alone, so that its kernel is small."""
    curves = problem.predictions[0].series
    names = [unknown.name for unknown in problem.unknowns]
    return Forward(problem.model, names, [s.protocol for s in curves], [s.formula for s in curves])


def _solved(forward: Forward, problem: Problem, vectors: Floats, work: Work) -> Floats:
    requests = [Request(s.protocol, s.formula, s.times) for s in problem.predictions[0].series]
    parts = [vectors[start : start + _MEMBERS_A_TASK] for start in range(0, len(vectors), _MEMBERS_A_TASK)]
    first = _values(forward, requests, parts[0])  # so that the kernel is compiled once
    return np.vstack([first, *work.executor.map(_values, (forward, requests), parts[1:], threads=True)])


def _values(forward: Forward, requests: Sequence[Request], vectors: Floats) -> Floats:
    return forward.simulator.plan(requests, vectors.shape[1]).vouched(vectors, _ACCURACY, retry=False).values
