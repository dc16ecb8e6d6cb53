"""Sums of prices, exact in the decimals that people wrote: 0.1 + 0.2 fits a budget of 0.3."""

from collections.abc import Iterable
from decimal import Decimal

_WRITTEN_DECIMALS = 6  # nobody writes a price with more


def total(amounts: Iterable[float]) -> float:
    return float(sum((Decimal(str(amount)) for amount in amounts), Decimal(0)))


def show(amount: float) -> str:
    """Decimals that never end, as a price formula may give, are cut short: 381.67, or 0.333."""
    if round(amount, _WRITTEN_DECIMALS) != amount:
        amount = round(amount, 2) if abs(amount) >= 1 else float(f"{amount:.3g}")
    return f"{amount:,.15g}"
