"""The policies that turn a shortlist into purchases: the tree search, and greedy as its baseline."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine.design.candidates import Candidates
from engine.design.effort import PAPER_WALKS, default_walks, exchange_trials, walk_seconds
from engine.design.forest import Forest, grow
from engine.design.game import Game
from engine.design.portfolio import NO_GAIN, fill, in_buying_order, optimise
from engine.record.reports import Progress, TreeReport
from engine.record.settings import Settings
from engine.workers.executor import Work

_TURN_SECONDS = 0.04


@dataclass(frozen=True, eq=False)
class Choice:
    """`plan` is in buying order. `ranking` has the first moves that were weighed, the best first."""

    plan: list[int]
    ranking: list[int]
    tree: TreeReport | None = None
    notes: list[str] = field(default_factory=list)


def greedy(candidates: Candidates, count: int) -> Choice:
    shop = candidates.shop
    worth = shop.worth(shop.criterion, shop.basket(), list(range(len(shop.offers))))
    return Choice(fill(shop, most=count + 2), np.argsort(-worth, kind="stable").tolist())


def look_ahead(
    candidates: Candidates,
    step_budget: float,
    settings: Callable[[], Settings],
    seed: Sequence[int],
    work: Work,
) -> Choice | None:
    """None if the horizon or the step budget was changed during the search."""
    shop, first, size = candidates.shop, settings(), len(candidates.unknowns)
    plan = optimise(shop, exchange_trials(size), work.executor)
    names = [experiment.id for experiment in candidates.experiments]
    prices = [shop.basket().price(move) for move in range(len(names))]
    game = Game(shop, plan, first.horizon, step_budget)
    forest = Forest(
        plan, first.horizon, step_budget, first.tree_policy, first.recommend, names, prices, tuple(seed)
    )

    affordable = default_walks(size)
    # A small menu is searched through long before that.
    usual = min(affordable, 100 + 4 * math.comb(len(names) + min(first.horizon, 8), min(first.horizon, 8)))

    def planned() -> int | None:
        now = settings()
        return (
            now.walks or usual
            if (now.horizon, now.step_budget) == (first.horizon, first.step_budget)
            else None
        )

    def report(tree: TreeReport) -> None:
        work.report(
            Progress(phase="searching", fraction=min(tree["walks"] / tree["planned_walks"], 1), tree=tree)
        )

    outcome = grow(
        shop, forest, work.executor, max(16, round(_TURN_SECONDS / walk_seconds(size))), planned, report
    )
    if outcome is None:
        return None
    if first.recommend == "best":
        found = game.portfolio(outcome.best_path)
        better = game.rewards([outcome.best_path])[0] > plan.reward + NO_GAIN
        moves = in_buying_order(shop, found if better else plan.moves)
    else:
        rest = game.portfolio(tuple(sorted(outcome.line)))
        for move in outcome.line:
            rest.remove(move)
        moves = [*outcome.line, *in_buying_order(replace(shop, criterion=shop.after(outcome.line)), rest)]
    shrunk = first.walks is None and usual == affordable < PAPER_WALKS
    notes = [f"With so many unknowns the search makes {usual:,} walks, not {PAPER_WALKS:,}."] * shrunk
    return Choice(
        moves if shop.criterion.rewards([moves])[0] > NO_GAIN else [], outcome.ranking, outcome.report, notes
    )
