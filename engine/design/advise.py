"""Which experiments to buy next, and why."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.plan import MOST_PLANNED
from engine.design.candidates.screening import Candidates, candidates, shortlist
from engine.design.criteria.aim import Aim
from engine.design.criteria.coordinates import lasting_unknowns
from engine.design.criteria.valuation import Valuation
from engine.design.options import options
from engine.design.policies.baselines import as_drawn, at_random, greedy
from engine.design.policies.look_ahead import look_ahead
from engine.design.policies.policy import Policy, Question
from engine.design.policies.verdict import verdict_first
from engine.design.situation import Rival, Situation
from engine.design.stopping import reason_to_stop
from engine.design.tuning.orderable import Orderable
from engine.problem.problem import Experiment
from engine.record.models import LIVE
from engine.record.reports import Advice, Progress, StopReport
from engine.record.settings import Settings
from engine.workers.executor import Work

POLICIES: dict[str, Policy] = {"mcts": look_ahead, "greedy": greedy, "random": as_drawn}
_SHORT_PLAN = 3  # purchases


def advise(
    rivals: Sequence[Rival],
    situation: Situation,
    settings: Callable[[], Settings],
    seed: Sequence[int],
    work: Work,
    aim: Aim | None = None,
) -> Advice | None:
    """None when nothing is affordable, or nothing is unknown. When what is affordable would tell next to
    nothing, the advice chooses nothing and has a reason to `stop`. The settings give the aim its reward."""
    menu = OpenMenu(rivals[0].posterior.problem, situation)
    live = [rival for rival in rivals if rival.probability >= LIVE]
    if not menu.within(None)[0] or not (len(live) > 1 or lasting_unknowns(live[0].posterior)):
        return None
    work.report(Progress(phase="screening", fraction=0.0))
    valuation = Valuation(
        rivals, replace(aim or Aim(), reward=settings().reward), seed, work.executor, menu.pending
    )
    choice, orderable = None, Orderable(valuation, menu)
    too_small: set[float | None] = set()  # step budgets within which nothing is worth buying
    while choice is None:
        now = settings()
        experiments, step_budget = menu.within(None if now.step_budget in too_small else now.step_budget)
        if now.policy == "random":
            experiments = at_random(experiments, menu, orderable, np.random.default_rng(list(seed)))
        else:
            experiments = shortlist(valuation, menu, orderable.best(experiments, step_budget))
        notes = [*_budget_notes(now.step_budget, step_budget), *orderable.notes]
        if not experiments:
            return Advice(chosen=[], runners_up=[], tree=None, notes=notes, stop=None) if notes else None
        found, stop = _weighed(valuation, menu, experiments, now)
        if stop:
            if step_budget == situation.left:
                return Advice(chosen=[], runners_up=[], tree=None, notes=orderable.notes, stop=stop)
            too_small.add(now.step_budget)
        elif settings().step_budget == now.step_budget:
            question = Question(found, situation.count, step_budget, settings, seed, work)
            if now.policy == "mcts" and valuation.aim.decide_at and len(live) > 1:
                choice = verdict_first(
                    question, [rival.probability for rival in live], valuation.aim.decide_at
                )
            else:
                choice = POLICIES[now.policy](question)
            if settings().step_budget != now.step_budget:  # a policy may miss that, but must not overspend
                choice = None
    if not choice.plan:
        return None
    chosen, runners_up = options(found, menu, choice, max(now.horizon - 1, 1))
    orderable.explain(chosen, experiments)
    return Advice(
        chosen=chosen, runners_up=runners_up, tree=choice.tree, notes=[*notes, *choice.notes], stop=None
    )


def _weighed(
    valuation: Valuation, menu: OpenMenu, experiments: Sequence[Experiment], settings: Settings
) -> tuple[Candidates, StopReport | None]:
    """A verdict alone needs no plan for all the money, unless a short one seems to gain next to nothing."""
    for most in (MOST_PLANNED,) if valuation.aim.learning else (_SHORT_PLAN, MOST_PLANNED):
        found = candidates(valuation, menu, experiments, most)
        if settings.policy == "random":
            return found, None
        if not (stop := reason_to_stop(valuation, menu, found, settings.least_gain)):
            break
    return found, stop


def _budget_notes(asked: float | None, used: float) -> list[str]:
    if asked is None or used <= asked:
        return []
    return [f"Nothing worth buying is within the step budget of {asked:g}, so the search used {used:g}."]
