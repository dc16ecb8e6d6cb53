"""From the ids and settings that a user gives to experiments with nothing left to choose."""

from collections.abc import Sequence

from engine.design.criteria.cholesky import GROUP
from engine.design.tuning.safety import members_of
from engine.design.tuning.tuner import Tuner
from engine.errors import InputError, nearest
from engine.problem.families import changed, missing, objections
from engine.problem.menu import find_experiment
from engine.problem.problem import Experiment
from engine.questions.standing import Standing
from engine.record.events import Chosen
from engine.record.ids import base_id
from engine.workers.executor import Executor


def named_experiments(
    standing: Standing, ids: Sequence[str], settings: Chosen, executor: Executor
) -> tuple[list[Experiment], list[str]]:
    """With notes. Each takes those `settings` that it has. A family that is given none gets the best."""
    problem, found, notes = standing.problem, dict[str, Experiment](), []
    known: set[str] = set()
    for name in dict.fromkeys(ids):
        wanted = standing.proposed.get(name, name)
        experiment = find_experiment(problem, wanted, standing.settings_of.get(wanted))
        family = problem.experiments[base_id(experiment.id)]
        own = {setting.name for setting in family.free}
        known |= own
        if changes := {key: value for key, value in settings.items() if key.partition("[")[0] in own}:
            experiment = find_experiment(problem, family.id, changed(experiment.settings, changes))
        if experiment.free and experiment.settings:
            raise InputError(missing(family, experiment.free[0]))
        notes += objections(family, experiment.settings)
        found[name] = experiment
    for key in (key for key in settings if key.partition("[")[0] not in known):
        raise InputError(f"None of these experiments has a setting '{key}'.{nearest(key, known)}")
    for name, family in found.items():
        if family.free:
            found[name] = _at_its_best(standing, family, executor)
            notes.append(f"{family.id} was given no settings, so the search chose them.")
    return [found[name] for name in ids], notes


def _at_its_best(standing: Standing, family: Experiment, executor: Executor) -> Experiment:
    """The most telling single purchase that the money left allows, or else the cheapest."""
    money = max(standing.situation.left, standing.menu.prices.price(family))
    valuation, menu = standing.valuation(executor), standing.with_money(money).menu
    finalists = Tuner(valuation, menu, members_of(standing.rivals)).finalists([family], money)
    if not finalists:
        raise InputError(f"No settings of {family.id} keep the constraints. Give some with --set.")
    criterion = valuation.simulated(finalists) if len(finalists) > 1 else valuation.linear(finalists, GROUP)
    return finalists[int(criterion.rewards([(move,) for move in range(len(finalists))]).argmax())]
