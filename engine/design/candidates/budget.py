"""What the moves cost, and how often each may be made. Moves are numbered from 0."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats

_ROUNDING = 1e-12
_NEXT_TO_FREE = (
    1e-9  # of the money: what a free move counts as costing, so that free ones rank by their gains
)


def per_credit(gains: Floats, prices: Floats | Sequence[float], money: float) -> Floats:
    return gains / np.maximum(prices, _NEXT_TO_FREE * money + 1e-100)


def times_affordable(price: float, money: float, most: int) -> int:
    return int(min(most, money / price + 1e-9)) if price > 0 else most


@dataclass(frozen=True, slots=True)
class StockedQuote:
    """A quote, and how often it may be taken up. Offers with one `stock_name` share their `stock`."""

    price: float
    setups: tuple[tuple[str, float], ...]
    stock_name: str
    stock: int


class Spending:
    """Money, and the moves bought out of it. A set-up is paid once, by the first move that needs it."""

    def __init__(self, offers: Sequence[StockedQuote], money: float, moves: Iterable[int] = ()) -> None:
        self.offers, self.left = offers, money + _ROUNDING * money
        self.moves: list[int] = []
        self._paid: set[str] = set()
        self._taken: dict[str, int] = {}
        for move in moves:
            self.add(move)

    def price(self, move: int) -> float:
        offer = self.offers[move]
        if not offer.setups:
            return offer.price
        return offer.price + sum(price for name, price in offer.setups if name not in self._paid)

    def in_stock(self, move: int) -> bool:
        offer = self.offers[move]
        return self._taken.get(offer.stock_name, 0) < offer.stock

    def allows(self, move: int) -> bool:
        offer = self.offers[move]
        return (
            offer.price <= self.left
            and self._taken.get(offer.stock_name, 0) < offer.stock
            and (not offer.setups or self.price(move) <= self.left)
        )

    def allowed(self, moves: Iterable[int]) -> list[int]:
        return list(filter(self.allows, moves))

    def add(self, move: int) -> None:
        offer = self.offers[move]
        self.left -= self.price(move) if offer.setups else offer.price
        self.moves.append(move)
        self._taken[offer.stock_name] = self._taken.get(offer.stock_name, 0) + 1
        if offer.setups:
            self._paid.update(name for name, _ in offer.setups)

    def add_allowed(self, moves: Iterable[int], most: int) -> None:
        """Each in turn that is still allowed, up to so many moves in all."""
        for move in filter(self.allows, moves):
            if len(self.moves) >= most:
                break
            self.add(move)

    @property
    def feasible(self) -> bool:
        offers = (self.offers[move] for move in self.moves)
        return self.left >= 0 and all(self._taken[offer.stock_name] <= offer.stock for offer in offers)
