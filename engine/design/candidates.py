"""From the whole menu to a shortlist whose every combination can be valued."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats
from engine.design.cholesky import GROUP, pack
from engine.design.criterion import Aim
from engine.design.effort import oracle_count, screened_size, shortlist_size
from engine.design.information import build_criterion, split_into_blocks
from engine.design.market import Basket, Offer
from engine.design.oracles import Oracles
from engine.design.portfolio import Shop, fill
from engine.design.sampling_times import best_schedules
from engine.design.situation import Situation
from engine.design.triage import TRIAGE_ORACLES, rough_rewards
from engine.fit.belief import Belief
from engine.fit.posterior import Posterior
from engine.problem.menu import find_experiment
from engine.problem.problem import Experiment, Problem
from engine.record.ids import base_id
from engine.workers.executor import Executor

_SCHEDULES = 3  # for each assay with `choose_times`
_TAKEN_AGAIN = 0.7


class Menu:
    """What can be bought in a situation, and at what price."""

    def __init__(self, problem: Problem, situation: Situation) -> None:
        self._problem, self.situation = problem, situation
        self._used = Counter(map(base_id, (*situation.bought, *situation.pending)))
        earlier = filter(None, map(problem.experiments.get, self._used))
        self._paid = {setup for experiment in earlier for setup in experiment.setups}

    def offer(self, experiment: Experiment) -> Offer:
        name = base_id(experiment.id)
        due = tuple((s, self._problem.setup_prices[s]) for s in experiment.setups if s not in self._paid)
        price = self.situation.prices.get(name, experiment.price)
        return Offer(price, due, name, experiment.repeat - self._used[name])

    def within(self, step_budget: float | None) -> tuple[list[Experiment], float]:
        """The affordable experiments, and the step budget: never over what is left, nor under every price."""
        offered = [e for e in self._problem.experiments.values() if e.id not in self.situation.excluded]
        basket = Basket(list(map(self.offer, offered)), self.situation.left)
        prices = {e: basket.price(move) for move, e in enumerate(offered) if basket.allows(move)}
        if step_budget is None or not prices:
            return list(prices), self.situation.left
        limit = min(max(step_budget, min(prices.values())), self.situation.left)
        return [e for e, price in prices.items() if price <= limit * (1 + 1e-12)], limit


@dataclass(frozen=True, eq=False)
class Candidates:
    """Move k of the shop is `experiments[k]`. `unknowns` name the criterion's first coordinates."""

    experiments: list[Experiment]
    shop: Shop
    unknowns: list[str]


class _Valuer:
    """Values experiments with one set of oracles, allowing for the orders that are pending."""

    def __init__(self, oracles: Oracles, menu: Menu, reward: str, executor: Executor) -> None:
        self.oracles, self._menu, self._executor = oracles, menu, executor
        self._aim: Aim = oracles.aim(reward)
        self._base: Floats = pack(oracles.precision)
        problem = oracles.posterior.problem
        for pending in menu.situation.pending:
            if base_id(pending) in problem.experiments:
                rows = oracles.rows(find_experiment(problem, pending).series)
                self._base += pack(oracles.information(list(rows.values())))

    def with_schedules(self, experiments: Sequence[Experiment]) -> list[Experiment]:
        tasks = [(e, min(_SCHEDULES, self._menu.offer(e).stock)) for e in experiments if e.choose_times]
        shared = self.oracles, self._aim, self._base, self._menu.situation.excluded
        scheduled = self._executor.map(best_schedules, shared, tasks, threads=True) if tasks else []
        return [*(e for e in experiments if not e.choose_times), *(e for each in scheduled for e in each)]

    def shop(self, experiments: Sequence[Experiment]) -> Shop:
        blocks = split_into_blocks(self.oracles, experiments)
        criterion = build_criterion(self.oracles, self._aim, self._base, blocks, self._executor)
        return Shop(criterion, list(map(self._menu.offer, experiments)), self._menu.situation.left)


def shortlist(
    posterior: Posterior,
    belief: Belief,
    menu: Menu,
    experiments: Sequence[Experiment],
    reward: str,
    executor: Executor,
) -> Candidates:
    """Each stage values fewer experiments with more oracles."""
    size = len(posterior.problem.unknowns)
    valuer = _Valuer(Oracles(posterior, belief, oracle_count(size)), menu, reward, executor)
    chosen = valuer.with_schedules(experiments)
    if len(chosen) > screened_size(size):
        chosen = _triaged(Oracles(posterior, belief, TRIAGE_ORACLES), menu, chosen, reward, executor)
    if len(chosen) > shortlist_size(size):
        screen = (
            valuer
            if oracle_count(size) == GROUP
            else _Valuer(Oracles(posterior, belief, GROUP), menu, reward, executor)
        )
        chosen = [chosen[move] for move in _promising(screen.shop(chosen), shortlist_size(size))]
    shop, names = valuer.shop(chosen), [unknown.name for unknown in valuer.oracles.unknowns]
    return Candidates(chosen, replace(shop, criterion=shop.criterion.merged()), names)


def _triaged(
    oracles: Oracles, menu: Menu, experiments: Sequence[Experiment], reward: str, executor: Executor
) -> list[Experiment]:
    """Those whose blocks gain most per credit. A block counts for less each time it is taken, for variety."""
    blocks = split_into_blocks(oracles, experiments)
    rewards = rough_rewards(oracles, reward, blocks.blocks, executor).tolist()
    basket = Basket(list(map(menu.offer, experiments)), menu.situation.left)

    def rank(move: int) -> tuple[float, int]:
        return -sum(rewards[part] for part in blocks.parts[move]) / (basket.price(move) + 1e-100), move

    waiting, kept = sorted(map(rank, range(len(experiments)))), list[int]()
    room = screened_size(len(oracles.posterior.problem.unknowns))
    while len(kept) < room:
        stale = heapq.heappop(waiting)
        if (fresh := rank(stale[1])) > stale:
            heapq.heappush(waiting, fresh)
            continue
        kept.append(fresh[1])
        for part in blocks.parts[fresh[1]]:
            rewards[part] *= _TAKEN_AGAIN
    return [experiments[move] for move in sorted(kept)]


def _promising(shop: Shop, count: int) -> list[int]:
    """The greedy plan; then by turns the best buys now, half-way through that plan, and after it."""
    plan, every = fill(shop), list(range(len(shop.offers)))
    stages = [plan[:0], plan[: len(plan) // 2], plan]
    worth = [shop.worth(shop.after(stage), shop.basket(stage), every) for stage in stages]
    by_turns = np.argsort(np.negative(worth), axis=1, kind="stable").T.ravel().tolist()
    return sorted(list(dict.fromkeys([*by_turns[:6], *plan, *by_turns]))[:count])
