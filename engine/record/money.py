"""Sums of prices, exact in the decimals that people wrote: 0.1 + 0.2 fits a budget of 0.3."""

from collections.abc import Iterable
from decimal import Decimal


def total(amounts: Iterable[float]) -> float:
    return float(sum((Decimal(str(amount)) for amount in amounts), Decimal(0)))


def show(amount: float) -> str:
    return f"{amount:,.15g}"
