"""The search for a campaign with any number of models: what it aims at, and when the models end it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from engine.design.advise import advise
from engine.design.criteria.aim import Aim
from engine.design.situation import Rival, Situation
from engine.problem.menu import find_experiment
from engine.problem.rivals.rivalry import Rivalry
from engine.record.models import chance
from engine.record.reports import Advice
from engine.record.settings import Settings
from engine.rivals.contrasts import contrasts
from engine.rivals.odds import nearest_rival
from engine.rivals.verdict import decision, has_passed, is_firm, is_untested
from engine.workers.executor import Work

_DOUBT_FIRST = 3.0  # the weight of the doubt between models, for as long as that is not settled
_LEAST_DOUBT = 0.01  # the search cannot see less, so a stricter `decide_at` would never be reached
_MOST_DRAWN = 8  # of a batch's proposals


def aim_of(rivals: Sequence[Rival], rivalry: Rivalry | None) -> Aim:
    if rivalry is None or len(rivals) == 1:
        return Aim()
    if rivalry.aim == "parameters":
        return Aim(models=0.0)
    if not has_passed(rivals, rivalry.decide_at):
        weights = Aim(learning=0.0) if rivalry.aim == "model" else Aim(models=_DOUBT_FIRST)
        return replace(weights, decide_at=rivalry.decide_at)
    # What a leader that has not converged lacks is data on its own unknowns.
    return Aim(learning=0.0) if rivalry.aim == "model" and is_firm(rivals, rivalry.decide_at) else Aim()


def advise_rivals(
    rivals: Sequence[Rival],
    rivalry: Rivalry | None,
    situation: Situation,
    settings: Callable[[], Settings],
    seed: Sequence[int],
    work: Work,
    aim: Aim | None = None,
) -> Advice | None:
    aim, leader = aim or aim_of(rivals, rivalry), rivals[0]
    if rivalry is None:
        return advise(rivals, situation, settings, seed, work, aim)
    if rivalry.aim == "model" and is_firm(rivals, rivalry.decide_at):
        return Advice(chosen=[], runners_up=[], tree=None, notes=[_why_it_ends(rivals, rivalry)], stop=None)
    is_open = not has_passed(rivals, rivalry.decide_at)
    rivals = _with_visible_doubt(rivals) if is_open else rivals
    advice = None
    if (
        rivalry.aim == "both"
        and settings().policy != "random"
        and (repeats := _to_hold_back(leader, situation))
    ):
        without_repeats = replace(situation, excluded=situation.excluded | repeats)
        advice = advise(rivals, without_repeats, settings, seed, work, aim)
    if advice and advice["chosen"]:
        advice["notes"].append(
            "Repeats are held back until there are enough different readings to test the fit."
        )
    else:
        advice = advise(rivals, situation, settings, seed, work, aim)
    if advice is None:
        return None
    for option in advice["chosen"][:_MOST_DRAWN]:
        experiment = find_experiment(leader.posterior.problem, option["experiment"], option.get("settings"))
        option["contrasts"] = contrasts(rivals, experiment)
    if advice.get("stop") and is_open and aim.models:
        advice["notes"].append("Nothing that can still be bought would tell the models apart.")
    return advice


def _with_visible_doubt(rivals: Sequence[Rival]) -> list[Rival]:
    nearest = nearest_rival(rivals)
    raised = replace(nearest, probability=max(nearest.probability, _LEAST_DOUBT))
    return [raised if rival is nearest else rival for rival in rivals]


def _to_hold_back(leader: Rival, situation: Situation) -> set[str]:
    """The best design for a model repeats a few points, and so could never show that model to be wrong."""
    if not is_untested(leader):
        return set()
    menu = leader.posterior.problem.experiments
    return {
        name for name in (*situation.bought, *situation.pending) if name in menu and menu[name].repeat > 1
    }


def _why_it_ends(rivals: Sequence[Rival], rivalry: Rivalry) -> str:
    lead = f"{rivals[0].name} has a probability of {chance(rivals[0].probability)}"
    if decision(rivals, rivalry.decide_at)["state"] == "none":
        return f"Nothing more is proposed: {lead} among these models, though it does not fit."
    return f'Nothing more is proposed: {lead}. To go on to its parameters, amend the run with aim = "both".'
