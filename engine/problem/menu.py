"""Finding an experiment on the menu."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from engine.decimals import format_number
from engine.errors import InputError, nearest
from engine.problem.problem import Experiment, Problem

_SUGGESTION_POOL = 2_000


def find_experiment(problem: Problem, experiment_id: str) -> Experiment:
    name, at, chosen = experiment_id.partition("@")
    if name not in problem.experiments:
        raise InputError(f"There is no experiment '{name}'.{nearest(name, _most_alike(name, problem))}")
    if not at:
        return problem.experiments[name]
    try:
        times = [float(time) for time in chosen.split(",")]
    except ValueError:
        raise InputError(f"'{experiment_id}': write the times after '@' as in '@1,4,12'.") from None
    return with_times(problem.experiments[name], times)


def _most_alike(name: str, problem: Problem) -> list[str]:
    """A short list for `nearest`, which takes many seconds over a whole large menu.

    An id with the same parts in another order is the one that is meant, however unlike it looks.
    """
    parts = _parts(name)
    if reordered := [
        known for known in problem.experiments if len(known) == len(name) and _parts(known) == parts
    ]:
        return reordered
    pieces = {name[start : start + 3] for start in range(len(name[:100]))}
    ranked = sorted(problem.experiments, key=lambda known: -sum(piece in known for piece in pieces))
    return ranked[:_SUGGESTION_POOL]


def _parts(experiment_id: str) -> list[str]:
    return sorted(re.split("[/:+,]", experiment_id))


def with_times(experiment: Experiment, times: Iterable[float]) -> Experiment:
    """The experiment that reads only these of its times, each with its replicates."""
    given = [float(time) for time in times]
    chosen = sorted(set(given))
    if not experiment.choose_times:
        raise InputError(f"'{experiment.id}' has fixed times, so its id takes no '@'.")
    if not len(given) == len(chosen) == experiment.choose_times:
        raise InputError(f"'{experiment.id}' takes {experiment.choose_times} different times after '@'.")
    offered = experiment.series[0].times
    for time in np.setdiff1d(chosen, offered):
        closest = offered[np.argmin(np.abs(offered - time))]
        raise InputError(
            f"'{experiment.id}' does not offer the time {format_number(time)}. "
            f"The nearest is {format_number(closest)}."
        )
    labels = [format_number(time) for time in chosen]
    kept = offered[np.isin(offered, chosen)]
    return replace(
        experiment,
        id=f"{experiment.id}@{','.join(labels)}",
        series=tuple(replace(series, times=kept) for series in experiment.series),
        description=f"{experiment.description} The chosen times are {', '.join(labels)}.",
        choose_times=0,
    )
