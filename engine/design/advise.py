"""Which experiments to buy next, and why."""

from collections.abc import Callable, Sequence

import numpy as np

from engine.design.candidates import Candidates, Menu, shortlist
from engine.design.market import Basket
from engine.design.policies import Choice, greedy, look_ahead
from engine.design.situation import Situation
from engine.fit.belief import Belief
from engine.fit.posterior import Posterior
from engine.problem.menu import with_times
from engine.problem.problem import Experiment
from engine.record.money import total
from engine.record.reports import Advice, Option, Progress
from engine.record.settings import Settings
from engine.workers.executor import Work

_RUNNERS_UP = 5
_MOST_PINS = 6
_NOTICEABLE = 0.9


def advise(
    posterior: Posterior,
    belief: Belief,
    situation: Situation,
    settings: Callable[[], Settings],
    seed: Sequence[int],
    work: Work,
) -> Advice | None:
    """None when nothing is affordable, or nothing affordable would tell anything."""
    menu = Menu(posterior.problem, situation)
    choice = None
    while choice is None:
        now = settings()
        experiments, step_budget = menu.within(now.step_budget)
        if not experiments or not any(not unknown.per_result for unknown in posterior.space.free_unknowns):
            return None
        work.report(Progress(phase="screening", fraction=0.0))
        if now.policy == "random":
            experiments = _at_random(experiments, menu, np.random.default_rng(list(seed)))
        candidates = shortlist(posterior, belief, menu, experiments, now.reward, work.executor)
        if not candidates.experiments:
            return None
        if now.policy == "random":
            choice = Choice(list(range(len(candidates.experiments))), [])
        elif now.policy == "greedy":
            choice = greedy(candidates, situation.count)
        else:
            choice = look_ahead(candidates, step_budget, settings, seed, work)
    if not choice.plan:
        return None

    chosen, rest = choice.plan[: situation.count], choice.plan[situation.count :][: max(now.horizon - 1, 1)]
    others = [move for move in choice.ranking if move not in chosen][:_RUNNERS_UP]
    return Advice(
        chosen=[_option(candidates, move, chosen[:k], rest) for k, move in enumerate(chosen)],
        runners_up=[_option(candidates, move, [], []) for move in others],
        tree=choice.tree,
        notes=[*choice.notes, *_budget_notes(now.step_budget, step_budget)],
    )


def _budget_notes(asked: float | None, used: float) -> list[str]:
    if asked is None or used <= asked:
        return []
    return [f"Nothing left on the menu is within the step budget of {asked:g}, so the search used {used:g}."]


def _at_random(experiments: Sequence[Experiment], menu: Menu, rng: np.random.Generator) -> list[Experiment]:
    basket = Basket(list(map(menu.offer, experiments)), menu.situation.left)
    drawn: list[Experiment] = []
    for move in rng.permutation(len(experiments)).tolist():
        if len(drawn) < menu.situation.count and basket.allows(move):
            experiment = experiments[move]
            if count := experiment.choose_times:
                times = rng.choice(np.unique(experiment.series[0].times), count, replace=False)
                experiment = with_times(experiment, times)
            basket.add(move)
            drawn.append(experiment)
    return drawn


def _option(candidates: Candidates, move: int, before: Sequence[int], then: Sequence[int]) -> Option:
    """What the move adds to those bought `before` it in the same batch."""
    shop, experiment = candidates.shop, candidates.experiments[move]
    aim, offer = shop.criterion.aim, shop.offers[move]
    now, after = shop.criterion.variances([before, [*before, move]])
    left = np.divide(after, now, out=np.ones_like(now), where=now > 0)
    widths = np.sqrt(np.exp(np.log(left[: len(candidates.unknowns)] + 1e-12) @ aim.oracle_weights))
    narrowed = [k for k in np.argsort(widths, kind="stable")[:_MOST_PINS] if widths[k] < _NOTICEABLE]
    param_now, param_after = aim.target_weights @ now[:-1], aim.target_weights @ after[:-1]
    param_left = np.divide(param_after, param_now, out=np.ones_like(param_now), where=param_now > 0)
    paid = {name for earlier in before for name, _ in shop.offers[earlier].setups}
    return Option(
        experiment=experiment.id,
        description=experiment.description,
        price=total([offer.price, *(price for name, price in offer.setups if name not in paid)]),
        gain_param=float(np.clip(1 - param_left @ aim.oracle_weights, 0, 1)),
        gain_pred=float(np.clip(1 - left[-1] @ aim.oracle_weights, 0, 1)) if aim.predictions.size else None,
        pins={candidates.unknowns[k]: round(float(widths[k]), 3) for k in narrowed},
        then=[candidates.experiments[later].id for later in then],
    )
