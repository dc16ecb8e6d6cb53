"""What an experiment costs now. The search and the desk both ask here, so they cannot disagree."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from engine.problem.problem import Experiment, Problem
from engine.record.ids import base_id
from engine.record.money import total


@dataclass(frozen=True)
class Quote:
    """`own` is due at every purchase. `setups` are those not paid yet, each a name and a price."""

    own: float
    setups: tuple[tuple[str, float], ...] = ()

    def price(self, after: Iterable[Quote] = ()) -> float:
        """In all, once these others have been bought: a set-up falls on the first purchase that needs it."""
        paid = {name for earlier in after for name, _ in earlier.setups}
        return total([self.own, *(price for name, price in self.setups if name not in paid)])


class PriceList:
    """`paid_for` has the ids of the purchases whose set-ups stand. `by_hand` replaces the menu's prices."""

    def __init__(
        self, problem: Problem, paid_for: Iterable[str] = (), by_hand: Mapping[str, float] | None = None
    ) -> None:
        self._setup_prices, self._by_hand = problem.setup_prices, by_hand or {}
        # An amendment may have taken an earlier purchase off the menu.
        earlier = [problem.experiments.get(base_id(bought)) for bought in paid_for]
        self._paid = {setup for experiment in earlier if experiment for setup in experiment.setups}

    def quote(self, experiment: Experiment) -> Quote:
        """An experiment with settings brings the price that they give it."""
        own = self._by_hand.get(base_id(experiment.id), experiment.price)
        due = [name for name in experiment.setups if name not in self._paid]
        return Quote(own, tuple((name, self._setup_prices[name]) for name in due))

    def price(self, experiment: Experiment) -> float:
        return self.quote(experiment).price()
