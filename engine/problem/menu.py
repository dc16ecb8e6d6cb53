"""Finding an experiment on the menu."""

import re

from engine.errors import InputError, nearest
from engine.problem.families import objections, with_settings
from engine.problem.problem import Experiment, Problem
from engine.problem.setting import TIMES, Values
from engine.record.events import Chosen
from engine.record.ids import parse_settings

_SUGGESTION_POOL = 2_000


def find_experiment(problem: Problem, experiment_id: str, settings: Values | None = None) -> Experiment:
    """`settings` are what the id stands for. It may spell them out: `@1,4,12` or `@dose=40;times=1,4`."""
    name, at, chosen = experiment_id.partition("@")
    if name not in problem.experiments:
        raise InputError(f"There is no experiment '{name}'.{nearest(name, _most_alike(name, problem))}")
    family = problem.experiments[name]
    if settings:
        return with_settings(problem, family, settings)
    if not at:
        return family
    if not family.free:
        raise InputError(f"'{name}' has fixed times and settings, so its id takes no '@'.")
    experiment = with_settings(problem, family, spelled_in(experiment_id))
    if "=" not in chosen:
        for objection in objections(family, experiment.settings):
            raise InputError(objection)
    return experiment


def spelled_in(experiment_id: str) -> Chosen:
    """The settings that an id spells out."""
    name, at, chosen = experiment_id.partition("@")
    if "=" in chosen:
        return parse_settings([chosen])
    if re.fullmatch("s[0-9a-f]+", chosen):
        raise InputError(
            f"'{experiment_id}' stands for no settings that are known here. Use {name} and --set."
        )
    try:
        return {TIMES: [float(time) for time in chosen.split(",")]} if at else {}
    except ValueError:
        raise InputError(f"'{experiment_id}': write the times after '@' as in '@1,4,12'.") from None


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
