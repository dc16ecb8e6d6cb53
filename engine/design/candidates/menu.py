"""What can be bought in a situation, and at what price."""

from collections import Counter
from collections.abc import Sequence

from engine.design.candidates.budget import Spending, StockedQuote
from engine.design.situation import Situation
from engine.problem.menu import find_experiment
from engine.problem.prices import PriceList
from engine.problem.problem import Experiment, Problem
from engine.record.ids import base_id


class OpenMenu:
    def __init__(self, problem: Problem, situation: Situation) -> None:
        self.problem, self.situation = problem, situation
        earlier = (*situation.bought, *situation.pending)
        self._used = Counter(map(base_id, earlier))
        paid_for = earlier if situation.paid_for is None else situation.paid_for
        self.prices = PriceList(problem, paid_for, situation.prices)

    @property
    def pending(self) -> list[Experiment]:
        """Those that an amendment has not taken off the menu."""
        known = (name for name in self.situation.pending if base_id(name) in self.problem.experiments)
        return [find_experiment(self.problem, name, self.situation.settings.get(name)) for name in known]

    def offer(self, experiment: Experiment) -> StockedQuote:
        quote, name = self.prices.quote(experiment), base_id(experiment.id)
        return StockedQuote(quote.own, quote.setups, name, experiment.repeat - self._used[name])

    def budget(self, experiments: Sequence[Experiment]) -> Spending:
        return Spending(list(map(self.offer, experiments)), self.situation.left)

    def within(self, step_budget: float | None) -> tuple[list[Experiment], float]:
        """The affordable experiments, and the step budget: never over what is left, nor under every price."""
        offered = [e for e in self.problem.experiments.values() if e.id not in self.situation.excluded]
        budget = self.budget(offered)
        prices = {e: budget.price(move) for move, e in enumerate(offered) if budget.allows(move)}
        if step_budget is None or not prices:
            return list(prices), self.situation.left
        limit = min(max(step_budget, min(prices.values())), self.situation.left)
        return [e for e, price in prices.items() if price <= limit * (1 + 1e-12)], limit
